package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (b *Broker) rollback(caller *activeCaller, request *messages.Rollback) (messages.Reply, *messages.Error) {
	grant, refusal := b.locks.Find(caller.Name, request.Tx, b.now)
	switch {
	case refusal != nil:
		return messages.Reply{}, refusal
	case request.Release:
		b.release(grant.Transaction, request)
	default:
		b.fail(grant, caller.cause(messages.VerbRollback), request)
	}
	return messages.Reply{Position: b.Position()}, nil
}

// ExcuseLocks tells that the broker has been cut off from its clients. The open transactions may
// still commit, but if one lapses, that is no fault of its messages.
func (b *Broker) ExcuseLocks() { b.locks.Excuse() }

func (b *Broker) lapse(t *locks.Transaction) {
	if b.locks.IsExcused(t) {
		b.unlock(t)
		return
	}
	cause := &events.Cause{Name: t.Service, Client: t.Client, Verb: string(messages.VerbLapse)}
	b.fail(t.Latest(), cause, &messages.Rollback{Reason: "the lock lapsed before a commit, rollback or renew"})
}

// fail ends a transaction, and counts an attempt on each message that a grant has shown.
func (b *Broker) fail(grant *locks.Grant, cause *events.Cause, rollback *messages.Rollback) {
	policy, _ := b.catalog.Service(grant.Service)
	// Each message keeps the reason, so that of a large transaction is cut shorter.
	reasonBytes := min(messages.MaxReasonBytes, messages.MaxEntryBytes/16/max(1, grant.Held))
	reason := messages.Clip(cmp.Or(rollback.Reason, "rolled back"), reasonBytes)
	cause.HandlerTime = events.Nanos(messages.TimeOrZero(rollback.Now))
	cause.Refused = rollback.Refused
	for _, read := range rollback.Reads {
		cause.Reads = append(cause.Reads, &events.Read{Global: read.Global, Key: read.Key, Version: read.Version})
	}
	var steps []func()
	groups, refs := grant.ShownByGroup()
	for _, name := range groups {
		head := &group.Fail{
			Ref: refs[name][0], Reason: reason, Policy: policy, Delay: rollback.Delay, GiveUp: rollback.GiveUp,
		}
		steps = append(steps, func() { b.askGroup(name, head) })
		for _, behind := range refs[name][1:] {
			steps = append(steps, func() { b.askGroup(name, &group.Fail{Ref: behind, Reason: reason}) })
		}
		steps = append(steps, func() {
			if head.Poisoned {
				b.poisoned(name, head.Ref, policy.OnPoison, reason)
			}
		})
	}
	b.mustMakeEntries(grant.FillCause(cause), steps, func() {
		b.countFailure(grant)
		b.endTurn(grant.Transaction)
	})
}

func (b *Broker) poisoned(name group.Name, message group.Ref, policy messages.Poison, reason string) {
	advisory := messages.Advisory{
		Kind: messages.AdvisoryParked, Service: name.Owner, Group: name.Name, Reason: reason,
		Dialog: b.dialogName(message.Endpoint),
	}
	switch policy {
	case messages.PoisonPark:
		b.advisories = append(b.advisories, advisory)
	case messages.PoisonPause:
		b.pause(advisory)
	case messages.PoisonFail:
		b.askAndTransmit(name, &group.GiveUp{Ref: message, Reason: reason})
	}
}

// pause stops a queue, and reports whether it was running.
func (b *Broker) pause(advisory messages.Advisory) bool {
	if b.isPaused(advisory.Service) {
		return false
	}
	paused := &events.QueuePaused{Reason: advisory.Reason, Group: advisory.Group}
	b.emit(&events.Event{Name: advisory.Service, Fact: &events.Event_QueuePaused{QueuePaused: paused}})
	b.recheckActivation(b.queue(advisory.Service))
	advisory.Kind = messages.AdvisoryPaused
	b.advisories = append(b.advisories, advisory)
	return true
}
