package broker

import (
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Forked returns the entry with which a fork goes on from this state. Its counters do not leap, so
// that the same requests give the same names as they did in the original.
func (b *Broker) Forked(now int64) *events.Entry {
	return &events.Entry{
		Time: max(b.now, now), Cause: &events.Cause{Verb: string(messages.VerbFork)},
		Events:     []*events.Event{{Fact: &events.Event_Restored{Restored: &events.Restored{From: "fork"}}}},
		LastDialog: b.progress.Get().dialog, LastMessage: b.progress.Get().message,
	}
}

// StampDeliveries puts the broker's time into each delivery, for the handlers of a fork to go by.
func (b *Broker) StampDeliveries() { b.forked = true }

// ShiftHolds moves the end of every lock and waiting receive.
func (b *Broker) ShiftHolds(by time.Duration) {
	b.locks.Shift(int64(by))
	// Each is filed again, since a heap keeps the time that an item had when it was filed.
	for _, w := range b.waiters.Items() {
		w.until += int64(by)
		b.waiters.Place(w, true)
	}
}
