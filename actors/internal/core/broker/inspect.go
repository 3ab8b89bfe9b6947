package broker

import (
	"time"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// This file is for a broker that has been rebuilt to be looked at, and never leads.

// StandAt sets the time from which ages and retries are judged, also backwards. Nothing falls due.
func (b *Broker) StandAt(now time.Time) {
	b.now = max(b.progress.Get().time, events.Nanos(now))
	b.mustRun(func() {
		for from, more := (group.Name{}), true; more; b.scheduler.Settle(0, 0) {
			from, more = b.scheduler.ResetHolds(from, messages.SweepStep, true)
		}
		for ; b.hasBackfill(); b.tables.Tidy() {
			b.backfill()
			b.scheduler.Settle(0, 0)
		}
		for from, more := (table.Place{}), true; more; b.settle() {
			from, more = b.touchDue(from)
		}
	})
}

// touchDue touches some of the groups that are due, and returns where to go on.
func (b *Broker) touchDue(from table.Place) (next table.Place, more bool) {
	count := 0
	for place, name := range b.scheduler.Due(from, b.present()) {
		if count == messages.SweepStep {
			return place, true
		}
		count++
		b.scheduler.Touch(name)
	}
	return next, false
}

// Look answers an operator's request, which must be one that changes nothing.
func (b *Broker) Look(verb messages.Verb, request []byte) ([]byte, error) {
	admin, refusal := DecodeAdmin(verb, request)
	if refusal != nil {
		return nil, refusal
	}
	defer b.work.Reset()
	if failure := b.run(func() { refusal = admin(b, &Caller{ReplyTo: "look"}) }); failure != nil {
		return nil, failure
	}
	if refusal != nil {
		return nil, refusal
	}
	return b.work.Outgoing[len(b.work.Outgoing)-1].Payload.Encode()
}

// LookAtTimers returns a group's named timers that have yet to fire.
func (b *Broker) LookAtTimers(service, name string) (timers []*events.TimerSet, _ error) {
	err := b.run(func() { timers = b.groups.Timers(group.Name{Owner: service, Name: name}) })
	return timers, err
}

// LookAtKey returns a key as a listing shows it, or nil if it is absent. The global scope's name is empty.
func (b *Broker) LookAtKey(scope, name string) (found *messages.Key, _ error) {
	err := b.run(func() { found = b.scopes.Show(scope, name) })
	if found != nil && events.Due(events.Nanos(found.ExpiresAt), b.now) {
		return nil, err
	}
	return found, err
}

// LookAtTurn returns what a turn with these messages is given: no message if the group is absent.
func (b *Broker) LookAtTurn(service, name string, ids []uint64) (*group.Recall, error) {
	recall := &group.Recall{IDs: ids}
	return recall, b.run(func() {
		if own := (group.Name{Owner: service, Name: name}); b.groups.Summary(own).Exists {
			b.groups.Ask(own, recall)
		}
	})
}
