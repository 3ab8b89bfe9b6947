package process

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/process/leader"
)

// healthy fails once the broker has stopped, and while a node's replica has failed.
func (p *Process) healthy(context.Context) error {
	select {
	case <-p.done:
		return errors.New("the broker has stopped")
	default:
		return p.replicaFailure()
	}
}

func (p *Process) replicaFailure() error {
	if p.node == nil {
		return nil
	}
	return p.node.ReplicaFailure()
}

// Ready returns nil if a request that comes to this process will be answered: it leads, or it hears a leader.
func (p *Process) Ready(ctx context.Context) error {
	if err := p.replicaFailure(); err != nil {
		return err
	}
	if p.node != nil && p.node.IsVisiting() {
		return errors.New("this node has yet to join its cluster")
	}
	if !p.clients.Conn().IsConnected() {
		return errors.New("the connection to NATS is down")
	}
	if err := p.clients.Permissions().Err(); err != nil {
		return err
	}
	l := p.current.Load()
	if l == nil {
		return p.readyAsStandby()
	}
	if err := l.Ping(ctx); err != nil {
		return fmt.Errorf("the broker does not answer: %w", err)
	}
	return nil
}

func (p *Process) readyAsStandby() error {
	switch {
	case p.node == nil || !p.node.SharesClients():
		return leader.ErrNotLeading
	case !p.node.HearsLeader():
		return errors.New("no node is heard to lead")
	}
	return nil
}
