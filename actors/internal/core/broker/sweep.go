package broker

import (
	"time"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// job takes one bounded step of something big, and reports whether it is done.
type job func() bool

// Due returns when [Broker.Sweep] next has something to do, or the zero time if never.
func (b *Broker) Due() time.Time {
	if len(b.jobs) > 0 || b.dead.HasSetAside() || b.hasBackfill() || b.reviewsLeft {
		return b.Now()
	}
	due := events.Earliest(b.scopes.Due(), b.receipts.Due())
	due = events.Earliest(due, b.nextForWorkers())
	if next := b.waiters.First(); next != nil {
		due = events.Earliest(due, next.until)
	}
	if next := b.unattended.First(); next != nil {
		due = events.Earliest(due, next.announceAt)
	}
	return events.Time(due)
}

// nextForWorkers returns when time alone may next give a worker something to do, or 0.
func (b *Broker) nextForWorkers() int64 {
	next := events.Earliest(b.nextTick(), b.clock.Time(b.scheduler.NextDue()))
	if first := b.locks.First(); first != nil {
		next = events.Earliest(next, first.LockedUntil)
	}
	if review := b.scheduler.NextReview(); review != 0 {
		// One that is due at once may lie before 1970 on a clock that has been set back.
		next = events.Earliest(next, max(1, b.clock.Time(review)))
	}
	return next
}

// NextDeadline returns the next timer, delay, lifetime, TTL of a group's state, retry, tick, lapse of
// a lock or end of a wait for a rate, or the zero time if there is none.
func (b *Broker) NextDeadline() time.Time { return events.Time(b.nextForWorkers()) }

// Sweep takes one bounded step through what is due, so that requests can run in between.
func (b *Broker) Sweep() {
	b.mustRun(func() {
		b.lapseLocks()
		b.mustMakeEntry(nil, b.expire, nil)
		if b.dead.HasSetAside() {
			b.mustMakeEntry(nil, b.dead.Step, nil)
		}
		b.fireTicks()
		b.settling = true
		b.reviewLimits()
		b.backfill()
		b.settle()
		if len(b.jobs) > 0 {
			next := b.jobs[0]
			b.jobs[0] = nil
			b.jobs = b.jobs[1:]
			b.startJob(next)
		}
		b.wake()
		b.endWaits()
		b.wake()
		b.repeatActivations()
	})
}

// startJob takes a job's next step now, and leaves the rest to sweeps.
func (b *Broker) startJob(next job) {
	if !next() {
		b.jobs = append(b.jobs, next)
	}
}

func (b *Broker) lapseLocks() {
	for budget := messages.SweepStep; budget > 0; {
		next := b.locks.First()
		if next == nil || next.LockedUntil > b.now {
			return
		}
		budget -= max(1, next.Latest().Held)
		b.lapse(next)
	}
}

func (b *Broker) expire() {
	b.tables.Preload(b.wantDue)
	budget := messages.SweepStep
	for _, name := range b.scheduler.Due(table.Place{}, b.present()) {
		budget -= b.expireGroup(name, budget)
		if budget == 0 {
			break
		}
	}
	b.scopes.ExpireDue(messages.SweepStep)
	if events.Due(b.receipts.Due(), b.now) {
		b.receipts.ForgetDue()
	}
}

// expireGroup fires what is due in a group, and returns how much of the budget that took. If only a
// retry is due, filing the group again is all that it needs.
func (b *Broker) expireGroup(name group.Name, budget int) (spent int) {
	expire := &group.Expire{Held: b.scheduler.Holder(name) != 0}
	for spent < budget && !expire.Idle {
		spent++
		b.askAndTransmit(name, expire)
	}
	return spent
}

func (b *Broker) endWaits() {
	for range messages.SweepStep {
		next := b.waiters.First()
		if next == nil || next.until > b.now {
			return
		}
		b.retryReceive(next, true)
	}
}
