package broker

import (
	"github.com/parley/parley/actors/internal/heap"
	"github.com/parley/parley/actors/internal/runqueue"
	"github.com/parley/parley/actors/internal/scope"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// scopeRef is what the broker knows of a scope actor.
type scopeRef struct {
	name    string
	actor   runqueue.Child[scope.Command]
	summary scope.Summary
	dueAt   int64
	dueSlot heap.Slot
	touched bool
}

type scopeDueOrder struct{}

func (scopeDueOrder) Slot(s *scopeRef) *heap.Slot { return &s.dueSlot }
func (scopeDueOrder) Rank(s *scopeRef) int64      { return s.dueAt }
func (scopeDueOrder) Before(a, b *scopeRef) bool  { return a.name < b.name }

// tellScope sends a command that may change a scope, which is spawned if need be.
func (b *Broker) tellScope(name string, command scope.Command) {
	ref := b.scopes[name]
	if ref == nil {
		ref = &scopeRef{name: name}
		ref.actor.Spawn(b.context, &b.runQueue, scope.New(&b.change, name))
		b.scopes[name] = ref
	}
	if !ref.touched {
		ref.touched = true
		b.touchedScopes = append(b.touchedScopes, ref)
	}
	ask(b, &ref.actor, &b.scopeAsk, command)
}

func (b *Broker) placeScope(ref *scopeRef) {
	ref.dueAt = ref.summary.Deadline
	b.scopesDue.Place(ref, ref.dueAt != 0)
	if ref.summary.Keys == 0 {
		delete(b.scopes, ref.name)
		b.context.Stop(ref.actor.PID)
	}
}

// runState carries out a shared-state command for the cause of the change.
func (b *Broker) runState(command *messages.StateCommand, throw bool) (*messages.StateResult, *messages.Error) {
	cause := b.change.Cause
	run := reuse(&b.usual.run, scope.Run{Command: command, Bounds: *b.catalog.Declared().State})
	b.tellScope(events.ScopeName(cause.Name, command.Global), run)
	if run.Refusal != nil {
		return nil, run.Refusal
	}
	if refusal := command.Thrown(&run.Result, throw); refusal != nil {
		return nil, refusal
	}
	if command.Command != messages.AddOrUpdate || command.IfVersion != nil {
		cause.Reads = append(cause.Reads, &events.Read{Global: command.Global, Key: command.Key, Version: run.Read})
	}
	return new(run.Result), nil
}

func (b *Broker) state(asked *asking, request *messages.State) (messages.Reply, *messages.Error) {
	results, position, refusal := b.once(asked, request.Identity, func() (results []messages.Result, refusal *messages.Error) {
		if refusal = b.affordState(&request.StateCommand, Short); refusal != nil {
			return nil, refusal
		}
		refusal = b.atomically(b.nextCause(asked.Caller, messages.VerbState), func() *messages.Error {
			result, refusal := b.runState(&request.StateCommand, false)
			if refusal != nil {
				return refusal
			}
			if request.Quiet {
				result.Value = nil
			}
			results = []messages.Result{{StateResult: result}}
			return b.conclude(asked, request.Identity, results)
		}, nil)
		return results, refusal
	})
	if refusal != nil {
		return messages.Reply{}, refusal
	}
	return messages.Reply{StateResult: results[0].StateResult, Position: position}, nil
}
