package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/process/cluster"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/messages"
)

// Run returns when the context ends, or with a fault that trying again will not mend.
func (n *Node) Run(ctx context.Context) error {
	if n.journal.IsClustered() {
		n.lastWarning = time.Now() // A short wait is normal.
		err := n.member.Join(ctx, func(reason error) { n.warnOfWait("waiting to join the cluster", reason) })
		if errors.Is(err, context.Canceled) {
			return nil
		}
		if err != nil {
			return err
		}
		n.markStarted()
		stop := n.member.StartUpkeep(ctx)
		defer stop()
	}
	for ctx.Err() == nil {
		state, err := n.state.Load(ctx)
		var l *leader.Leader
		if err == nil {
			l, err = n.standBy(ctx, state)
		}
		if l != nil {
			err = n.lead(ctx, l)
		}
		n.changeStanding(func(beat *peers.Beat) { beat.Role = messages.NodeLoading })
		if state != nil {
			n.state.Unload(state, err)
		}
		if fault := n.pauseOrHalt(ctx, err); fault != nil {
			return fault
		}
	}
	n.member.StepDownReplica()
	return nil
}

// lead returns when the node stops, hands over or is superseded.
func (n *Node) lead(ctx context.Context, l *leader.Leader) error {
	epoch := l.Epoch()
	n.logger.Info("leading", "node", n.name, "epoch", epoch, "position", l.Cursor().Position)
	n.beat()
	n.markStarted()
	for looks := time.Tick(cluster.HealthInterval); ; {
		select {
		case <-looks:
			if successor, _ := n.chooseSuccessor(""); successor != "" && !n.member.FitToLead() {
				n.logger.Warn("handing over, because of this node's disk", "node", n.name)
				return n.resign(l, successor)
			}
		case <-ctx.Done():
			n.member.StepDownReplica()
			successor, _ := n.chooseSuccessor("")
			return n.resign(l, successor)
		case successor := <-l.Handovers:
			return n.resign(l, successor)
		case <-l.Done():
			return fmt.Errorf("the lead is lost: %w", l.Stop())
		case <-n.peers.News:
			// An idle leader appends nothing, so the journal would never tell it.
			if n.isSuperseded(epoch) {
				l.Abandon()
				return errors.Join(errors.New("another node has taken the lead"), l.Stop())
			}
		}
	}
}

// isSuperseded reports whether a living node has come to a later epoch.
func (n *Node) isSuperseded(epoch uint64) bool {
	return slices.ContainsFunc(n.peers.Living(), func(other peers.Heard) bool { return other.Epoch > epoch })
}
