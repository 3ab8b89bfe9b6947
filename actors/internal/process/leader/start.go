package leader

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/host/cleanup"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/persistence"
)

// ErrStateSpent means that a start has failed after its state had led, so that cannot follow the journal any more.
var ErrStateSpent = errors.New("the broker could not take requests")

// Starter starts the leaders of a process, one after another.
type Starter struct {
	config Config
	// nodes is nil unless another process may lead.
	nodes Nodes
	admin *admin
}

// NewStarter returns one for a process that shares its journal with nodes or, if that is nil, with no other.
func NewStarter(config Config, nodes Nodes) *Starter {
	s := &Starter{config: config, nodes: nodes}
	s.admin = &admin{config: &s.config, nodes: nodes}
	return s
}

// Apply takes a record that a state lacks. Its error ends the attempt to lead.
type Apply = func(persistence.Record) error

// Start passes the records that the state lacks to apply, opens the next epoch, and takes requests.
func (s *Starter) Start(ctx context.Context, state *localstate.State, apply Apply) (*Leader, error) {
	config := &s.config
	writer, err := config.Journal.Journal().Lead(ctx, state.Tail.End, apply)
	if err != nil {
		return nil, err
	}
	undo := &cleanup.Stack{writer.Close}
	l := &Leader{
		Handovers: make(chan string, 1),
		config:    config,
		state:     state,
		writer:    writer,
		stop:      sync.OnceValue(undo.Run),
	}
	l.openEpoch()

	l.keeper = s.newKeeper(state)
	l.gateway = s.newGateway(l)
	l.engine = s.startEngine(l)
	config.Current.leader.Store(l)
	undo.PushFunc(func() { config.Current.leader.Store(nil) })
	undo.PushFunc(l.gateway.FlushReplies)
	undo.Push(func() error { return config.Journal.BlameDisk(l.engine.Stop()) })
	// The gateway closes late, since a handover's pause starts there.
	undo.PushFunc(l.gateway.Close)
	stopKeeper := l.keeper.Start(l.engine)
	undo.PushFunc(background.Spawn(context.Background(), l.mendHistory))
	// The keeper stops first, since a mend may be waiting for its snapshot.
	undo.PushFunc(stopKeeper)
	if config.Forked {
		undo.PushFunc(ageHolds(l.engine))
	}
	relays := s.startRelays(l)
	undo.PushFunc(relays.Stop)
	if err := l.gateway.Open(l.engine, relays); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", ErrStateSpent, err), l.Stop())
	}
	return l, nil
}

// openEpoch turns a state that has followed the journal into one that decides.
func (l *Leader) openEpoch() {
	core := l.state.Broker
	l.state.Tail.Add(nil, 0, l.writer.Cursor())
	l.config.Clock.Resume(core.Now())
	core.SetOrigin(rand.Uint64())
	if l.config.Forked {
		core.StampDeliveries()
	}
	core.Lead(l.Epoch())
}
