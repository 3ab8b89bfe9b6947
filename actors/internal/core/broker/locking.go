package broker

import (
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// lock gives a group to a new transaction, or to that of parent.
func (b *Broker) lock(client string, parent *locks.View, name group.Name, refs []group.Ref, lockFor messages.Duration) *locks.View {
	hold := b.schedule.Touch(name)
	v := b.locks.Add(client, parent, name, refs)
	if parent == nil {
		v.BeganAt = b.now
	}
	b.locks.Extend(v.Transaction, b.now, lockFor)
	v.Repeats = hold.Holder != 0
	hold.Holder = v.Number()
	hold.Shown += len(refs)
	b.settle()
	return v
}

// endTurn ends a transaction as its entry is kept. Its groups go to the back of the line.
func (b *Broker) endTurn(t *locks.Transaction) {
	b.locks.Remove(t)
	b.schedule.Vacate(t.Number(), b.present())
	for _, v := range t.Views {
		b.schedule.EndTurn(v.Group, b.present())
	}
}

// unlock ends a transaction with no entry. Its groups keep their places.
func (b *Broker) unlock(t *locks.Transaction) {
	b.locks.Remove(t)
	b.schedule.Vacate(t.Number(), b.present())
	for _, v := range t.Views {
		hold := b.schedule.Touch(v.Group)
		hold.Holder = 0
		hold.Shown = 0
	}
	b.settle()
}

// release is unlock with what a worker has said.
func (b *Broker) release(t *locks.Transaction, request *messages.Rollback) {
	// Reasons count against no budget, so they are kept short.
	reason := messages.Clip(request.Reason, messages.MaxNameBytes)
	for _, name := range t.Groups() {
		release := &b.schedule.Touch(name).Release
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

func (b *Broker) renew(asked *asking, request *messages.Renew) (messages.Reply, *messages.Error) {
	v, refusal := b.locks.Find(asked.Name, request.Tx, b.now)
	if refusal != nil {
		return messages.Reply{}, refusal
	}
	b.locks.Extend(v.Transaction, b.now, request.LockFor)
	return messages.Reply{LockedUntil: new(events.Time(v.LockedUntil))}, nil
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
		if t := b.locks.Transaction(number); t != nil && len(t.Views) == 1 {
			b.unlock(t)
		}
	}
}

// resetHolds returns the job that frees the groups which an earlier leader left locked or delayed, and
// puts those that it had sent to the back of the line in their usual places.
func (b *Broker) resetHolds() job {
	var from group.Name
	return func() bool {
		var more bool
		from, more = b.schedule.ResetHolds(from, messages.SweepStep, false)
		b.schedule.Settle(0, 0)
		return !more
	}
}
