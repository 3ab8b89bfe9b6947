package broker

import (
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// lock gives a group to a new transaction, or to that of parent.
func (b *Broker) lock(
	client string, parent *locks.Grant, name group.Name, refs []group.Ref, lockFor messages.Duration,
) *locks.Grant {
	hold := b.scheduler.Touch(name)
	grant := b.locks.Add(client, parent, name, refs)
	if parent == nil {
		grant.BeganAt = b.now
	}
	b.locks.Extend(grant.Transaction, b.now, lockFor)
	grant.RepeatsGroup = hold.Holder != 0
	hold.Holder = grant.Number()
	hold.Shown += len(refs)
	b.settle()
	return grant
}

// endTurn ends a transaction as its entry is kept. Its groups go to the back of the line.
func (b *Broker) endTurn(t *locks.Transaction) {
	b.locks.Remove(t)
	b.scheduler.Vacate(t.Number(), b.present())
	for _, grant := range t.Grants {
		b.scheduler.EndTurn(grant.Group, b.present())
	}
}

// unlock ends a transaction with no entry. Its groups keep their places.
func (b *Broker) unlock(t *locks.Transaction) {
	b.locks.Remove(t)
	b.scheduler.Vacate(t.Number(), b.present())
	for _, grant := range t.Grants {
		hold := b.scheduler.Touch(grant.Group)
		hold.Holder = 0
		hold.Shown = 0
	}
	b.settle()
}

// release is [Broker.unlock] at a worker's request, which may give a delay and a reason.
func (b *Broker) release(t *locks.Transaction, request *messages.Rollback) {
	// Reasons count against no budget, so they are kept short.
	reason := messages.Clip(request.Reason, messages.MaxNameBytes)
	for _, name := range t.Groups() {
		release := &b.scheduler.Touch(name).Release
		if request.Delay != nil {
			release.Until = b.clock.Deadline(b.clock.Later(b.now, *request.Delay))
		}
		if reason != "" {
			release.Count++
			release.Reason = reason
		}
	}
	b.unlock(t)
}

func (b *Broker) renew(caller *activeCaller, request *messages.Renew) (messages.Reply, *messages.Error) {
	grant, refusal := b.locks.Find(caller.Name, request.Tx, b.now)
	if refusal != nil {
		return messages.Reply{}, refusal
	}
	b.locks.Extend(grant.Transaction, b.now, request.LockFor)
	return messages.Reply{LockedUntil: new(events.Time(grant.LockedUntil))}, nil
}

// Release ends the transactions that these tokens opened, whose receiver is gone.
func (b *Broker) Release(tokens Tokens) {
	b.mustRun(func() {
		b.releaseTokens(tokens)
		b.wake()
	})
}

func (b *Broker) releaseTokens(tokens Tokens) {
	for number := tokens.After + 1; number <= tokens.Last; number++ {
		if t := b.locks.Transaction(number); t != nil && len(t.Grants) == 1 {
			b.unlock(t)
		}
	}
}

// resetHolds returns the job that frees the groups which an earlier leader left locked or delayed. Those that it had
// sent to the back of the line return to their default places.
func (b *Broker) resetHolds() job {
	var from group.Name
	return func() bool {
		var more bool
		from, more = b.scheduler.ResetHolds(from, messages.SweepStep, false)
		b.scheduler.Settle(0, 0)
		return !more
	}
}
