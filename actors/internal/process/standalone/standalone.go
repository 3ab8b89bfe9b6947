// Package standalone leads a broker whose journal no other process shares, so that there is no election.
package standalone

import (
	"context"
	"errors"
	"log/slog"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/leader"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/actors/internal/storage/diskstore"
)

// Broker leads from its start until it is stopped.
type Broker struct {
	state   *localstate.Holder
	starter *leader.Starter
	lookout *gateway.Lookout
	logger  *slog.Logger
	leader  *leader.Leader
}

// Start loads the state, and returns when it takes requests. Run must follow.
func Start(ctx context.Context, config leader.Config) (*Broker, error) {
	b := &Broker{
		state:   config.State,
		starter: leader.NewStarter(config, nil),
		lookout: config.Clients.Lookout(),
		logger:  config.Logger,
	}
	if err := b.loadAndLead(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// loadAndLead leaves the broker with a leader or, if it fails, with none.
func (b *Broker) loadAndLead(ctx context.Context) error {
	state, err := b.state.Load(ctx)
	if err != nil {
		return err
	}
	b.leader, err = b.starter.Start(ctx, state, state.Apply)
	if err != nil {
		b.state.Unload(state, err)
	}
	return err
}

// Run returns when the context ends, or with a fault. A store that fails is none: it ends one epoch, and
// the journal gives the state for the next.
func (b *Broker) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
		case <-b.leader.Done():
		}
		err := b.leader.Stop()
		state := b.leader.State()
		b.leader = nil
		if !errors.Is(err, table.ErrStore) {
			b.state.Unload(state, err)
			return err
		}
		// It counts the posts that come meanwhile, and fails only if the connection is closed.
		_ = b.lookout.Listen()
		b.state.Unload(state, err)
		err = b.leadAgain(ctx, err)
		if b.leader == nil {
			return err
		}
	}
}

// leadAgain tries for as long as the disk is full. If the context ends, there is no leader and no error.
func (b *Broker) leadAgain(ctx context.Context, cause error) error {
	for {
		if diskstore.DiskFull(cause) {
			b.logger.Error("the disk is full, so no requests are taken until there is room", "error", cause)
			background.Pause(ctx, diskspace.RetryPause)
		}
		select {
		case <-ctx.Done():
			return nil
		default:
		}
		cause = b.loadAndLead(ctx)
		if cause == nil || !diskstore.DiskFull(cause) && ctx.Err() == nil {
			return cause
		}
	}
}
