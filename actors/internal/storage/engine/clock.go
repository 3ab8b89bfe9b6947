package engine

import (
	"time"

	"github.com/parley/parley/actors/internal/host/background"
)

// Clock is a broker's source of time.
type Clock interface {
	Now() time.Time
	// At calls alarm once the time has come, or earlier, unless cancel is called first.
	At(when time.Time, alarm func()) (cancel func())
}

// steadyClock keeps the broker's time moving when the clock is set back. Standing still until the
// clock had caught up would freeze every lock, wait and timer for as long.
type steadyClock struct {
	clock   Clock
	reading time.Time
	alarm   chan struct{}
	armed   time.Time
	cancel  func()
}

func newSteadyClock(clock Clock) steadyClock {
	return steadyClock{clock: clock, reading: clock.Now().Round(0), alarm: make(chan struct{}, 1)}
}

// after returns the broker's next time, given its last. While the clock is behind, the broker's time runs a tenth slow.
func (c *steadyClock) after(last time.Time) time.Time {
	before := c.reading
	c.reading = c.clock.Now().Round(0)
	if !c.reading.Before(last) {
		return c.reading
	}
	return last.Add(max(0, c.reading.Sub(before)) / 10 * 9)
}

// alarmAt returns a channel that is signalled by due at the latest, given the broker's time.
func (c *steadyClock) alarmAt(due, now time.Time) <-chan struct{} {
	switch {
	case due.IsZero():
	case !due.After(now):
		c.signal()
	case c.cancel == nil || due.Before(c.armed):
		c.disarm()
		c.armed = due
		c.cancel = c.clock.At(c.reading.Add(due.Sub(now)), c.signal)
	}
	return c.alarm
}

func (c *steadyClock) signal() { background.Signal(c.alarm) }

func (c *steadyClock) disarm() {
	if c.cancel != nil {
		c.cancel()
		c.cancel = nil
	}
}
