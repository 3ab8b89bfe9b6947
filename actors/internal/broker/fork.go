package broker

import (
	"cmp"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Restored returns the entry with which a history goes on from this state, when what came after
// it may be lost. The counters leap past all that a million requests a second could have drawn.
func (b *Broker) Restored(from string, now time.Time) *events.Entry {
	leap := uint64(max(0, now.Sub(events.Time(cmp.Or(b.last.time, now.UnixNano()))).Microseconds())) + 1_000_000
	return &events.Entry{
		Time: max(b.now, now.UnixNano()), Cause: &events.Cause{Verb: string(messages.VerbRestore)},
		Events:     []*events.Event{{Fact: &events.Event_Restored{Restored: &events.Restored{From: from}}}},
		LastDialog: b.last.dialog + leap, LastMessage: b.last.message + leap,
	}
}

// Forked returns the entry with which a fork goes on from this state. Its counters do not leap, so
// that the same requests give the same names as they did in the original.
func (b *Broker) Forked(now int64) *events.Entry {
	return &events.Entry{
		Time: max(b.now, now), Cause: &events.Cause{Verb: string(messages.VerbFork)},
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
