package broker

import (
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// SetTime is like [Broker.Advance], but goes backwards too. Locks and waiting receives keep the time
// that they have left, and on the way back so does every other deadline.
func (b *Broker) SetTime(now time.Time) {
	by := now.UnixNano() - b.now
	b.ShiftHolds(time.Duration(by))
	if by >= 0 {
		b.Advance(now)
		return
	}
	b.now = now.UnixNano()
	setBack := &events.Event{Fact: &events.Event_ClockSetBack{ClockSetBack: &events.ClockSetBack{By: -by}}}
	b.mustRun(func() {
		b.mustMakeEntry(&events.Cause{Verb: string(messages.VerbClockReset)}, func() {
			b.emit(setBack)
			b.rewindSchedules()
		}, nil)
		for _, q := range b.unattended.Items() {
			q.announceAt += by
			b.unattended.Place(q, true)
		}
		b.wake()
	})
}
