package broker

import (
	"time"

	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/actors/internal/scope"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// job takes one bounded step of something big, and reports whether it is done.
type job func() bool

// Due returns when [Broker.Sweep] next has something to do, or the zero time if never.
func (b *Broker) Due() time.Time {
	if len(b.jobs) > 0 || b.freezer != nil {
		return b.Now()
	}
	due := b.receiptsDue()
	if next := b.locks.First(); next != nil {
		due = events.Earliest(due, next.lockedUntil)
	}
	if next := b.groupsDue.First(); next != nil {
		due = events.Earliest(due, next.dueAt)
	}
	if next := b.scopesDue.First(); next != nil {
		due = events.Earliest(due, next.dueAt)
	}
	if next := b.waiters.First(); next != nil {
		due = events.Earliest(due, next.until)
	}
	if next := b.unread.First(); next != nil {
		due = events.Earliest(due, next.announceAt)
	}
	return events.Time(due)
}

// Sweep takes one bounded step through what is due, so that requests can run in between.
func (b *Broker) Sweep() {
	b.mustRun(func() {
		b.stepFreeze()
		b.lapseLocks()
		b.alone(nil, b.expire, nil)
		if len(b.jobs) > 0 {
			next := b.jobs[0]
			b.jobs[0], b.jobs = nil, b.jobs[1:]
			b.start(next)
		}
		b.wake()
		b.endWaits()
		b.wake()
		b.repeatActivations()
	})
}

// start takes a job's next step now, and leaves the rest to sweeps.
func (b *Broker) start(next job) {
	if !next() {
		b.jobs = append(b.jobs, next)
	}
}

func (b *Broker) lapseLocks() {
	for budget := messages.SweepStep; budget > 0; {
		next := b.locks.First()
		if next == nil || next.lockedUntil > b.now {
			return
		}
		budget -= max(1, next.views[len(next.views)-1].held)
		b.lapse(next)
	}
}

func (b *Broker) expire() {
	for budget := messages.SweepStep; budget > 0; {
		next := b.groupsDue.First()
		if next == nil || next.dueAt > b.now {
			break
		}
		// It is filed again when the change is kept.
		b.groupsDue.Place(next, false)
		budget -= b.expireGroup(next, budget)
	}
	if next := b.scopesDue.First(); next != nil && next.dueAt <= b.now {
		b.tellScope(next.name, &scope.Expire{Max: messages.SweepStep})
	}
	if events.Due(b.receiptsDue(), b.now) {
		b.forgetReceipts()
	}
}

// expireGroup fires what is due in a group, and returns how much of the budget that took.
func (b *Broker) expireGroup(ref *groupRef, budget int) (spent int) {
	expire := &group.Expire{}
	for spent < budget && !expire.Idle {
		spent++
		if b.tell(ref, expire); expire.Lifetime != 0 {
			b.expireDialog(expire.Lifetime)
		}
	}
	return spent
}

func (b *Broker) endWaits() {
	for range messages.SweepStep {
		next := b.waiters.First()
		if next == nil || next.until > b.now {
			return
		}
		b.retry(next, true)
	}
}
