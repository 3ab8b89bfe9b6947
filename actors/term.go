package actors

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// ErrNotLeading means that this process does not lead its broker.
var ErrNotLeading = errors.New("this process does not lead the broker")

// term is all that runs while this process leads, for one epoch.
type term struct {
	state   *localState
	writer  *persistence.Writer
	engine  *engine.Engine
	gateway *gateway.Gateway
	keeper  *keeper.Keeper
	end     func() error
	// handovers carries the name of a successor.
	handovers chan string
}

// errSpent means that a state has led, so it cannot follow the journal any more.
var errSpent = errors.New("the broker could not take requests")

// lead passes the records that the state lacks to apply, opens the next epoch, and takes requests.
func (b *Broker) lead(ctx context.Context, state *localState, apply func(persistence.Record) error) (_ *term, err error) {
	t := &term{state: state, handovers: make(chan string, 1)}
	config := &b.config
	journal := b.journal.Load()
	t.writer, err = journal.Lead(ctx, state.Tail.End, apply)
	if err != nil {
		return nil, err
	}
	undo := &closers{t.writer.Close}
	t.end = sync.OnceValue(undo.close)
	state.Tail.Add(nil, 0, t.writer.Cursor())
	b.resumeClock(state.Broker.Now())
	state.Broker.SetOrigin(rand.Uint64())
	if config.forked {
		state.Broker.TellTime()
	}
	state.Broker.Lead(uint64(t.writer.Epoch()))

	t.keeper = b.newKeeper(state.State)
	t.gateway = b.newGateway(t)
	t.engine = engine.Start(engine.Config{
		Broker: state.Broker, State: state.State, Clock: config.Clock,
		Journal: t.writer, RecordBytes: journal.MaxRecordBytes(),
		Limits: b.limits, Shared: config.shared(), Stored: t.keeper.Stored, Prepare: t.gateway.Prepare,
		AdmittedBytes: config.memory.Admitted, UnstoredBytes: config.memory.Unstored, Pressure: t.keeper.Pressure,
	})
	b.term.Store(t)
	undo.call(func() { b.term.Store(nil) })
	undo.call(t.gateway.FlushReplies)
	undo.add(func() error { return b.blameDisk(t.engine.Stop()) })
	// The gateway closes late, since a handover's pause starts there.
	undo.call(t.gateway.Close)
	stopKeeper := t.keeper.Start(t.engine)
	undo.call(background.Spawn(context.Background(), func(ctx context.Context) { b.mendHistory(ctx, t) }))
	// The keeper stops first, since a mend may be waiting for its snapshot.
	undo.call(stopKeeper)
	if config.forked {
		undo.call(ageHolds(t.engine))
	}
	relays := b.startRelays(t)
	undo.call(relays.Stop)
	if err := t.gateway.Open(t.engine, relays); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", errSpent, err), t.end())
	}
	return t, nil
}

func (b *Broker) leading() (*term, error) {
	if t := b.term.Load(); t != nil {
		return t, nil
	}
	return nil, ErrNotLeading
}

func (b *Broker) describe(status *messages.Status) {
	if t := b.term.Load(); t != nil && status.Resources != nil {
		t.keeper.Describe(status.Resources)
	}
	status.Clock = b.clockGap(status.Time)
	if b.node != nil {
		status.Nodes = b.node.list(status.Position)
	}
}

// Snapshot takes a snapshot now, and trims what is then old enough. The broker does both by itself.
func (b *Broker) Snapshot(ctx context.Context) error {
	t, err := b.leading()
	if err != nil {
		return err
	}
	return t.keeper.Round(ctx, true)
}
