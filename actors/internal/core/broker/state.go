package broker

import (
	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/actors/internal/core/scope"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// runState carries out a shared-state command for the cause of the change.
func (b *Broker) runState(
	caller *activeCaller, command *messages.StateCommand, throw bool,
) (*messages.StateResult, *messages.Error) {
	cause := b.change.Cause
	if refusal := b.checkKeys(cause.Name); refusal != nil {
		return nil, refusal
	}
	run := reuse(&b.reused.run, scope.Run{Command: command, Bounds: *b.catalog.Declared().State})
	b.scopes.Ask(events.ScopeName(cause.Name, command.Global), run)
	if run.Refusal != nil {
		return nil, run.Refusal
	}
	if refusal := command.Thrown(&run.Result, throw); refusal != nil {
		return nil, refusal
	}
	if command.Command != messages.AddOrUpdate || command.IfVersion != nil || command.IfValue != nil {
		cause.Reads = append(cause.Reads, &events.Read{Global: command.Global, Key: command.Key, Version: run.Read})
	}
	if run.Returned.ID() != 0 {
		read := receipts.KeyRead{Global: command.Global, Key: command.Key, Body: run.Returned}
		caller.keyReads = with(caller.keyReads, &run.Result.Value[0], read)
	}
	return new(run.Result), nil
}

func (b *Broker) state(caller *activeCaller, request *messages.State) (messages.Reply, *messages.Error) {
	results, position, refusal := b.once(caller, request.Identity, func() ([]messages.Result, *messages.Error) {
		results := make([]messages.Result, 1)
		decide := func() *messages.Error { return b.decideState(caller, request, results) }
		return results, b.makeEntry(b.nextCause(caller.Caller, messages.VerbState), decide, nil)
	})
	if refusal != nil {
		return messages.Reply{}, refusal
	}
	return messages.Reply{StateResult: results[0].StateResult, Position: position}, nil
}

func (b *Broker) decideState(caller *activeCaller, request *messages.State, results []messages.Result) *messages.Error {
	result, refusal := b.runState(caller, &request.StateCommand, false)
	if refusal != nil {
		return refusal
	}
	if request.Quiet {
		result.Value = nil
	}
	results[0].StateResult = result
	identity := request.Identity
	if b.disk >= Short {
		ops := []messages.Op{{Kind: messages.OpState, StateCommand: request.StateCommand}}
		remember, refusal := b.checkGrowth(ops, identity, results, false)
		if refusal != nil {
			refusal.Op = nil
			return refusal
		}
		if !remember {
			identity = messages.Identity{}
		}
	}
	return b.reserveAndRemember(caller, identity, results)
}
