package leader

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/persistence"
)

// Leader is all that runs while this process leads, for one epoch.
type Leader struct {
	// Handovers carries the name of a successor, to the goroutine that will stop this leader. Each leader
	// has its own, so that an unanswered request never reaches the next epoch.
	Handovers chan string

	config  *Config
	state   *localstate.State
	writer  *persistence.Writer
	engine  *engine.Engine
	gateway *gateway.Gateway
	keeper  *keeper.Keeper
	stop    func() error
}

// Stop answers the requests that have been admitted, and returns the fault that ended the epoch, if any.
// Stopping again does nothing more.
func (l *Leader) Stop() error { return l.stop() }

// Abandon has the writer give up, since another process leads or no majority is left. Stop must follow.
func (l *Leader) Abandon() { l.writer.Abandon() }

// Done is closed when the engine has stopped, as it does by itself on a fault.
func (l *Leader) Done() <-chan struct{} { return l.engine.Done() }

// State returns the state that it leads with, which cannot follow the journal afterwards.
func (l *Leader) State() *localstate.State { return l.state }

// Epoch returns the one that it has opened.
func (l *Leader) Epoch() uint64 { return uint64(l.writer.Epoch()) }

// Cursor returns the end of the journal.
func (l *Leader) Cursor() persistence.Cursor { return l.writer.Cursor() }

// LatestSnapshot returns the sequence at which the latest snapshot stands.
func (l *Leader) LatestSnapshot() uint64 { return l.keeper.Latest() }

// Snapshot takes a snapshot now, and trims what is then old enough.
func (l *Leader) Snapshot(ctx context.Context) error { return l.keeper.Round(ctx, true) }

// Ping returns nil once the core has had a turn, and the journal shows that no other process has taken over.
func (l *Leader) Ping(ctx context.Context) error { return l.engine.Do(ctx, func(*broker.Broker) {}) }

// Settle returns when every request that NATS had routed to the broker, and all that is due by the clock,
// has been run, stored and answered.
func (l *Leader) Settle(ctx context.Context) error {
	// Twice, since a reply may bring word that its receiver is gone.
	for range 2 {
		if err := errors.Join(l.gateway.Flush(ctx), l.engine.Settle(ctx)); err != nil {
			return err
		}
	}
	return l.gateway.Flush(ctx)
}

// NextDeadline returns when time alone may next give a worker something to do, or the zero time.
func (l *Leader) NextDeadline(ctx context.Context) (time.Time, error) {
	next := make(chan time.Time, 1)
	if err := l.engine.Do(ctx, func(core *broker.Broker) { next <- core.NextDeadline() }); err != nil {
		return time.Time{}, err
	}
	return <-next, nil
}
