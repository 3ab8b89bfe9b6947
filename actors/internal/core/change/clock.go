package change

import (
	"time"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// EndOfTime is the latest deadline. Stored times reach 100 days further, which leaves room to round up or linger.
var EndOfTime = time.Date(2262, time.January, 1, 0, 0, 0, 0, time.UTC)

// Deadline is when something falls due, on a clock that is never set back. Setting the broker's clock
// back thus moves every deadline by changing one row. Zero means none.
type Deadline int64

// Rank returns the deadline as the rank of a place.
func (d Deadline) Rank() uint64 { return uint64(d) }

// Earliest returns the first of two deadlines, either of which may be none.
func Earliest(a, b Deadline) Deadline { return Deadline(events.Earliest(int64(a), int64(b))) }

// Clock turns the times of events and replies into deadlines, and back.
type Clock struct {
	// setBack is the sum of all that the clock has been set back by.
	setBack *table.Cell[int64]
}

// NewClock adds a clock's row to a set.
func NewClock(set *table.Set) Clock { return Clock{table.NewCell(set, table.NumberFields[int64])} }

// SetBack moves all deadlines to an earlier time.
func (c Clock) SetBack(by int64) { *c.setBack.Edit() += by }

// Later returns the time that is a span after now, or the last that a deadline can hold.
func (c Clock) Later(now int64, span messages.Duration) int64 {
	last := c.Time(Deadline(EndOfTime.UnixNano()))
	return now + min(int64(span), max(0, last-max(0, now)))
}

// Deadline returns the deadline at a time.
func (c Clock) Deadline(at int64) Deadline {
	if at == 0 {
		return 0
	}
	return Deadline(at + *c.setBack.Get())
}

// Time returns the time of a deadline.
func (c Clock) Time(deadline Deadline) int64 {
	if deadline == 0 {
		return 0
	}
	return int64(deadline) - *c.setBack.Get()
}

// Due reports whether a deadline has come.
func (c Clock) Due(deadline Deadline, now int64) bool {
	return deadline != 0 && c.Time(deadline) <= now
}
