// Package workflow runs your own protoactor actor for each conversation group of a service.
//
// The actor receives the group's messages as Go values. Each call of its Receive is a turn, as in
// package [worker]: what it does through its [Turn] is committed when Receive returns, and rolled
// back if it panics or calls [Turn.Abort].
//
// Only the turn's State is durable. The actor's other fields last while it is in memory, and it is
// made anew after a turn that did not commit, when another process has changed the state, and after
// it has been evicted. So they suit what can be derived from State, such as a behavior or a cache.
//
// A new actor gets [actor.Started] inside the turn that needed it, with State loaded. That says
// nothing of whether the group is new, so begin no dialog there. It gets [actor.Stopping],
// [actor.Stopped] and messages from other actors between turns, when it must not use its [Turn]. A
// panic then stops it, and the next turn makes another.
//
// protoactor's log gets only the type of a message that the actor or its descendants send in vain,
// and of the value with which one panics. A supervisor's reason is then an error that wraps a
// [worker.PanicError], which has the value.
package workflow

import (
	"cmp"
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Defaults of [Config].
const (
	DefaultMaxIdle     = 10_000
	DefaultIdleTimeout = time.Minute
)

// Config describes a workflow whose groups have the state S.
type Config[S any] struct {
	// System is where the actors are spawned.
	System *actor.ActorSystem
	// Producer makes the actor of a group. The actor keeps turn, which always stands for the one
	// that it is in.
	Producer func(turn *Turn[S]) actor.Actor
	// MaxIdle bounds the actors that are kept between turns, by default [DefaultMaxIdle]. The one
	// that has been idle longest goes first.
	MaxIdle int
	// IdleTimeout is how long one is kept, by default [DefaultIdleTimeout].
	IdleTimeout time.Duration
	// StateTTL, if set, tells how long each state that is written lives. See [worker.Worker.StateTTL].
	StateTTL func(state S) time.Duration
}

// Turn is an actor's way to its group: the state, the message, the operations and shared state.
type Turn[S any] struct {
	*worker.Turn[S]

	ctx context.Context
	err error
}

// Context returns the turn's context, which is cancelled as a worker's handler's is.
func (t *Turn[S]) Context() context.Context { return t.ctx }

// Abort fails the turn once Receive returns, unless err is nil. It takes [worker.RetryAfter],
// [worker.GiveUp] and [worker.NotForMe]. The first error stands.
func (t *Turn[S]) Abort(err error) { t.err = cmp.Or(t.err, err) }

// Timer is what an actor receives when a timer fires. A dialog's timer has no name.
type Timer struct{ Name string }

// Ended is what an actor receives when the other side has ended a dialog.
type Ended struct{}

// Failed is what an actor receives when a dialog has failed.
type Failed messages.DialogError

// Workflow is a [worker.Handler] that passes messages to actors, so it runs under any of that
// package's strategies.
//
// An actor gets only what the workflow has been told to accept, before it is served. The rest is
// treated as by a [worker.Worker] that has no function for it, so a message cannot vanish through
// a type switch that lacks its case.
type Workflow[S any] struct {
	config Config[S]
	typed  *worker.Worker[S]
	seats  seats[S]
}

// New returns a workflow that accepts nothing yet. It panics without a System and a Producer.
func New[S any](config Config[S]) *Workflow[S] {
	if config.System == nil || config.Producer == nil || config.MaxIdle < 0 || config.IdleTimeout < 0 {
		panic("workflow: the config needs a System and a Producer, and no limit below 0")
	}
	typed := worker.New[S]()
	typed.StateTTL(config.StateTTL)
	return &Workflow[S]{config: config, typed: typed, seats: seats[S]{
		maxIdle: cmp.Or(config.MaxIdle, DefaultMaxIdle),
		timeout: cmp.Or(config.IdleTimeout, DefaultIdleTimeout),
		byGroup: map[groupID]*seat[S]{},
	}}
}

// Accept has the actors receive the messages of these types as a T.
func Accept[S, T any](w *Workflow[S], types ...client.Type[T]) {
	for _, messageType := range types {
		worker.On(w.typed, messageType, func(ctx context.Context, t *worker.Turn[S], body T) error {
			return w.deliver(ctx, t, body)
		})
	}
}

// AcceptTimers has the actors receive a [Timer] for these names; the empty one is for dialogs' timers.
func (w *Workflow[S]) AcceptTimers(names ...string) {
	for _, name := range names {
		w.typed.OnTimer(name, func(ctx context.Context, t *worker.Turn[S]) error {
			return w.deliver(ctx, t, Timer{name})
		})
	}
}

// AcceptTimerPrefixes has the actors receive a [Timer], with its whole name, for each group timer
// that starts with one of these.
func (w *Workflow[S]) AcceptTimerPrefixes(prefixes ...string) {
	for _, prefix := range prefixes {
		w.typed.OnTimerPrefix(prefix, func(ctx context.Context, t *worker.Turn[S], _ string) error {
			return w.deliver(ctx, t, Timer{t.Message.Name})
		})
	}
}

// AcceptEnds has the actors receive [Ended]. This side of the dialog is ended in any case.
func (w *Workflow[S]) AcceptEnds() {
	w.typed.OnEnd(func(ctx context.Context, t *worker.Turn[S]) error { return w.deliver(ctx, t, Ended{}) })
}

// AcceptErrors has the actors receive [Failed]. This side of the dialog is then ended.
func (w *Workflow[S]) AcceptErrors() {
	w.typed.OnError(func(ctx context.Context, t *worker.Turn[S], fault messages.DialogError) error {
		return w.deliver(ctx, t, Failed(fault))
	})
}

// Serve is [worker.Serve] with this workflow as its handler, followed by [Workflow.Close].
func (w *Workflow[S]) Serve(ctx context.Context, c *client.Client, options ...worker.Option) error {
	defer w.Close()
	return worker.Serve(ctx, c, w, options...)
}

// Close stops the actors that are between turns, and waits for them. A later turn makes a new one.
func (w *Workflow[S]) Close() { w.seats.clear() }

type seatKey struct{}

// Handle runs a turn on the group's actor.
func (w *Workflow[S]) Handle(ctx context.Context, tx *worker.Tx) error {
	s, err := w.seats.take(ctx, groupID{tx.Service(), tx.Group()})
	if err != nil {
		return err
	}
	if s.version != tx.Delivery.Version {
		s.stopActor()
	}
	tx.After(func(position uint64, err error) {
		s.version = versionAfter(tx, position)
		if err != nil {
			s.stopActor()
		}
		w.seats.leave(s)
	})
	return w.typed.Handle(context.WithValue(ctx, seatKey{}, s), tx)
}

func versionAfter(tx *worker.Tx, position uint64) uint64 {
	version := tx.Delivery.Version
	ops, _ := tx.List() // A turn with an error has no actor left to need the version.
	for i := range ops {
		switch op := &ops[i]; {
		case op.Kind != messages.OpSetState || op.Group != "":
		case string(op.Value) == "null":
			version = 0
		default:
			version = position
		}
	}
	return version
}

func (w *Workflow[S]) deliver(ctx context.Context, t *worker.Turn[S], message any) error {
	s, _ := ctx.Value(seatKey{}).(*seat[S])
	for {
		if s.host == nil {
			s.host = spawn(&w.config)
		}
		// An actor may have stopped itself, and then drops its mail.
		if received, err := s.host.ask(ctx, t, message); received {
			return err
		}
		s.stopActor()
		if ctx.Err() != nil || w.config.System.IsStopped() {
			return cmp.Or(context.Cause(ctx), errSystemStopped)
		}
	}
}
