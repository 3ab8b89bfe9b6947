package workflow

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// protoactor logs a message that finds no actor, and the value of a panic, whole. Either may be a
// body or a state, so a workflow's actor and its descendants give it only the type.

// undelivered takes the place of a message in protoactor's dead letters.
type undelivered struct{ Type string }

func redact(message any) undelivered { return undelivered{fmt.Sprintf("%T", message)} }

// sendDiscreetly is the last sender middleware. It hands the message to the very process that it has
// found, as a second look might find that gone.
func sendDiscreetly(actor.SenderFunc) actor.SenderFunc {
	return func(c actor.SenderContext, target *actor.PID, envelope *actor.MessageEnvelope) {
		process, found := c.ActorSystem().ProcessRegistry.Get(target)
		switch {
		case !found:
			redacted := &actor.MessageEnvelope{Message: redact(envelope.Message), Sender: envelope.Sender}
			process.SendUserMessage(target, redacted)
		case envelope.Sender == nil && envelope.Header == nil:
			// An envelope would hide its markers, such as NotInfluenceReceiveTimeout.
			process.SendUserMessage(target, envelope.Message)
		default:
			process.SendUserMessage(target, envelope)
		}
	}
}

// spawnDiscreetly is the last spawn middleware. It changes a copy of the props, which others may share.
func spawnDiscreetly(next actor.SpawnFunc) actor.SpawnFunc {
	return func(system *actor.ActorSystem, id string, props *actor.Props, by actor.SpawnerContext) (*actor.PID, error) {
		return next(system, id, props.Clone(
			actor.WithSenderMiddleware(sendDiscreetly),
			actor.WithSpawnMiddleware(spawnDiscreetly),
			actor.WithContextDecorator(decorateDiscreetly),
		), by)
	}
}

func decorateDiscreetly(next actor.ContextDecoratorFunc) actor.ContextDecoratorFunc {
	return func(c actor.Context) actor.Context { return next(discreet{c}) }
}

// discreet covers the ways to the log that no middleware sees.
type discreet struct{ actor.Context }

func (c discreet) Receive(envelope *actor.MessageEnvelope) {
	redactPanic(func() { c.Context.Receive(envelope) })
}

func (c discreet) Respond(response any) {
	if c.Sender() == nil {
		response = redact(response)
	}
	c.Context.Respond(response)
}

func (c discreet) ReenterAfter(future actor.Future, then func(result any, err error)) {
	c.Context.ReenterAfter(future, func(result any, err error) {
		redactPanic(func() { then(result, err) })
	})
}

// redactPanic runs a function, and passes its panic on as a [redactedError].
func redactPanic(run func()) {
	var err error
	func() {
		defer worker.Recover(&err)
		run()
	}()
	if err != nil {
		panic(redactedError{err})
	}
}

// redactedError is the reason that a supervisor is given. It unwraps to a [worker.PanicError].
type redactedError struct{ cause error }

func (e redactedError) Error() string { return messages.ForLog(e.cause) }

func (e redactedError) Unwrap() error { return e.cause }
