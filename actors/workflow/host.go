package workflow

import (
	"context"
	"errors"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

var errSystemStopped = errors.New("the actor system has been shut down")

// host is the protoactor actor around the user's. It catches panics itself, since a supervisor's
// restart would leave the turn unanswered.
type host[S any] struct {
	config *Config[S]
	pid    *actor.PID
	// requests holds the one that a [wake] announces.
	requests chan request[S]
	// answers has one for each request that was received. Stopped is closed when no more will be.
	answers chan error
	stopped chan struct{}

	// Only the actor touches these.
	turn  Turn[S]
	inner actor.Actor
}

type request[S any] struct {
	turn    Turn[S]
	message any
}

// wake tells a host that a request waits. The request itself stays out of the mailbox, from where
// protoactor could pass it on to a log.
type wake struct{}

// IgnoreDeadLetterLogging is there because nothing is lost: the request goes to a new actor.
func (wake) IgnoreDeadLetterLogging() {}

// carrying is an actor's context with the message out of its request.
type carrying struct {
	actor.Context
	message any
}

func (c carrying) Message() any { return c.message }

func spawn[S any](config *Config[S]) *host[S] {
	h := &host[S]{
		config: config, requests: make(chan request[S], 1), answers: make(chan error, 1), stopped: make(chan struct{}),
	}
	h.pid = config.System.Root.Spawn(actor.PropsFromFunc(h.receive,
		actor.WithSenderMiddleware(sendDiscreetly), actor.WithSpawnMiddleware(spawnDiscreetly)))
	return h
}

// ask waits even after its context has ended, since the actor may still be using the turn.
func (h *host[S]) ask(ctx context.Context, t *worker.Turn[S], message any) (received bool, err error) {
	if h.config.System.IsStopped() {
		return false, nil
	}
	h.requests <- request[S]{Turn[S]{Turn: t, ctx: ctx}, message}
	h.config.System.Root.Send(h.pid, wake{})
	select {
	case err := <-h.answers:
		return true, err
	case <-h.stopped:
		if len(h.answers) > 0 {
			return true, <-h.answers
		}
		return false, nil
	}
}

func (h *host[S]) receive(c actor.Context) {
	c = discreet{c}
	switch c.Message().(type) {
	case wake:
		// An actor may have forwarded its own.
		if len(h.requests) > 0 {
			h.answers <- h.inTurn(c, <-h.requests)
		}
		return
	case *actor.Stopped:
		defer close(h.stopped)
	}
	if err := h.betweenTurns(c); err != nil {
		c.Logger().Error("a workflow's actor panicked between turns", "error", messages.ForLog(err))
		h.inner = nil
		c.Stop(c.Self())
	}
}

func (h *host[S]) inTurn(c actor.Context, r request[S]) (err error) {
	defer worker.Recover(&err)
	h.turn = r.turn
	defer func() { h.turn = Turn[S]{} }()
	if h.inner == nil {
		h.inner = h.config.Producer(&h.turn)
		h.inner.Receive(carrying{c, &actor.Started{}})
	}
	if h.turn.err == nil {
		h.inner.Receive(carrying{c, r.message})
	}
	return h.turn.err
}

func (h *host[S]) betweenTurns(c actor.Context) (err error) {
	defer worker.Recover(&err)
	if h.inner != nil {
		h.inner.Receive(c)
	}
	return nil
}

func (h *host[S]) stop() { h.config.System.Root.Stop(h.pid) }
