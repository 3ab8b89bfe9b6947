package broker

import (
	"time"

	"github.com/parley/parley/messages/events"
)

// Forked returns the entry with which a fork goes on from this state. Its counters do not leap, so
// that the same requests give the same names as they did in the original.
func (b *Broker) Forked(now int64) *events.Entry {
	return &events.Entry{
		Time: max(b.now, now), Cause: &events.Cause{Verb: "fork"},
		Events:     []*events.Event{{Fact: &events.Event_Restored{Restored: &events.Restored{From: "fork"}}}},
		LastDialog: b.last.dialog, LastMessage: b.last.message,
	}
}

// ShiftHolds moves the end of every lock and waiting receive. As all move alike, their order stays.
func (b *Broker) ShiftHolds(by time.Duration) {
	for _, t := range b.locks.Items() {
		t.lockedUntil += int64(by)
	}
	for _, w := range b.waiters.Items() {
		w.until += int64(by)
	}
}
