package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/carry"
	"github.com/parley/parley/messages/client"
)

// Worker is a [Handler] that passes each message to the function for its type. S is the state of a
// group, kept as encoding/json writes it; use struct{} for none.
//
// Register all functions before it is served. Registering two for the same thing panics.
type Worker[S any] struct {
	types, timers map[string]handle[S]
	timerPrefixes map[string]handle[S]
	other         handle[S]
	written       carry.Own[S]
	stateTTL      func(state S) time.Duration
}

type handle[S any] = func(ctx context.Context, t *Turn[S]) error

// New returns a worker with no handlers.
func New[S any]() *Worker[S] { return &Worker[S]{} }

// On handles the messages of a type. One whose body does not decode as a T fails its turn, as an
// unknown type does, since a newer worker may be able to read it.
func On[S, T any](
	w *Worker[S], messageType client.Type[T], handler func(ctx context.Context, t *Turn[S], body T) error,
) {
	register(&w.types, "type", string(messageType), func(ctx context.Context, t *Turn[S]) error {
		body, err := messageType.Read(t.Message)
		if err != nil {
			return err
		}
		return handler(ctx, t, body)
	})
}

// OnMessage handles the messages of a type whose body is not JSON. It is in the turn's Message.
func (w *Worker[S]) OnMessage(messageType string, handler func(ctx context.Context, t *Turn[S]) error) {
	register(&w.types, "type", messageType, handler)
}

// OnTimer handles the group timers with this name. The empty name stands for the timers of dialogs.
func (w *Worker[S]) OnTimer(name string, handler func(ctx context.Context, t *Turn[S]) error) {
	register(&w.timers, "timer", name, handler)
}

// OnTimerPrefix handles a family of group timers, such as "due/", and is given the rest of the
// name. A function for the exact name goes first, and then the longest prefix.
func (w *Worker[S]) OnTimerPrefix(prefix string, handler func(ctx context.Context, t *Turn[S], rest string) error) {
	register(&w.timerPrefixes, "timer prefix", prefix, func(ctx context.Context, t *Turn[S]) error {
		return handler(ctx, t, t.Message.Name[len(prefix):])
	})
}

// OnEnd is called when the other side has ended a dialog. This side is ended with or without it.
func (w *Worker[S]) OnEnd(handler func(ctx context.Context, t *Turn[S]) error) {
	w.OnMessage(messages.TypeEnd, handler)
}

// OnError is called when a dialog has failed: the other side ended it with an error, or the broker
// did, with a code below 0. This side is then ended.
//
// Without it, an error on a dialog that this service began fails the turn with [ErrUnhandled], since
// the group will never get its answer. An error on a dialog that another began, such as a caller's
// timeout, is logged.
func (w *Worker[S]) OnError(handler func(ctx context.Context, t *Turn[S], fault messages.DialogError) error) {
	On(w, faults, handler)
}

// OnOther handles the types and timers that have no function of their own, but not ends and errors.
// Without it they fail the turn with [ErrUnhandled], so they wait for a newer worker until the
// service's on_poison applies.
func (w *Worker[S]) OnOther(handler func(ctx context.Context, t *Turn[S]) error) {
	if w.other != nil {
		panic("worker: OnOther is called twice")
	}
	w.other = handler
}

// Serve is the function [Serve] with this worker as its handler.
func (w *Worker[S]) Serve(ctx context.Context, c *client.Client, options ...Option) error {
	return Serve(ctx, c, w, options...)
}

// Handle decodes the group's state, calls a function for each message, and stores the state if it
// has changed.
func (w *Worker[S]) Handle(ctx context.Context, tx *Tx) error {
	t := &Turn[S]{Tx: tx}
	before, err := t.load(&w.written)
	if err != nil {
		return err
	}
	for t.Message = range tx.Messages() {
		if err := cmp.Or(w.dispatch(ctx, t), tx.failure()); err != nil {
			return err
		}
	}
	return t.store(w, before)
}

const faults = client.Type[messages.DialogError](messages.TypeError)

func (w *Worker[S]) dispatch(ctx context.Context, t *Turn[S]) error {
	kind := "type"
	name := t.Message.Type
	handlers := w.types
	handler := handlers[name]
	if name == messages.TypeTimer && handler == nil {
		kind = "timer"
		name = t.Message.Name
		handlers = w.timers
		handler = w.forTimer(name)
	}
	switch {
	case handler != nil:
		return handler(ctx, t)
	case t.Message.Type == messages.TypeEnd:
		return nil
	case t.Message.Type == messages.TypeError:
		return unhandledError(t.Tx, t.Message)
	case w.other != nil:
		return w.other(ctx, t)
	}
	suggestion := messages.Suggest(name, slices.Collect(maps.Keys(handlers)))
	return fmt.Errorf("%w for %s %s%s", ErrUnhandled, kind, messages.Quote(name), suggestion)
}

func (w *Worker[S]) forTimer(name string) handle[S] {
	handler := w.timers[name]
	// A dialog's timer has no name, and belongs to no family.
	for end := len(name); handler == nil && name != "" && end >= 0; end-- {
		handler = w.timerPrefixes[name[:end]]
	}
	return handler
}

func unhandledError(tx *Tx, message *messages.Message) error {
	// The description is the other side's text, or a reason that quotes a body.
	body := messages.Private(errors.New(string(message.Bytes())))
	fault, _ := faults.Read(message) // The broker wrote it.
	err := fmt.Errorf("%w for the error %d on dialog %s with %s: %w",
		ErrUnhandled, fault.Code, message.Dialog, messages.Quote(message.From), body)
	begunByPeer := slices.ContainsFunc(tx.listed(), func(e messages.Endpoint) bool {
		return e.Handle == message.Handle && e.Role == messages.Target
	})
	if !begunByPeer {
		return err
	}
	tx.Logger().Warn("a caller's dialog has failed", "error", messages.ForLog(err))
	return nil
}

func register[S any](handlers *map[string]handle[S], kind, name string, handler handle[S]) {
	if (*handlers)[name] != nil {
		panic(fmt.Sprintf("worker: %s %q has two handlers", kind, name))
	}
	put(handlers, name, handler)
}
