package worker

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/parley/parley/messages"
)

const (
	// A group that was left comes again after a part of the time for which that has gone on. The delay
	// grows slowly, since it also keeps the group from the one worker in many that wants it.
	declineAgeDivisor         = 8
	leastDecline, mostDecline = 50 * time.Millisecond, 10 * time.Second
	// leastDrainDecline is for a drain, which is meant to pass each group once.
	leastDrainDecline = time.Second
	// Groups that come again take one part in declineShare of the readers' time at most, and come at
	// least declineGap apart.
	declineShare = 4
	declineGap   = 500 * time.Microsecond
)

// declines spaces out the groups that a worker leaves to others. A released group keeps its place in
// line, so enough of them would otherwise keep all readers from other work, and a drain from ending.
type declines struct {
	draining bool

	mutex sync.Mutex
	// first is the time of the first such turn.
	first time.Time
	// booked is how far ahead their share of time is used up.
	booked time.Time
}

// decline leaves a turn to another worker.
func (r *reader) decline(tx *Tx, reason error, began time.Time) {
	left := setbacks.add(tx, declined)
	delay := min(max(leastDecline, tx.time.Sub(left.since)/declineAgeDivisor), mostDecline)
	// The random part keeps a group from always finding the same worker first in line.
	delay -= rand.N(delay / 4)
	if left.count == 1 {
		first := &tx.Delivery.Messages[0]
		tx.Logger().Warn("turn left to another worker", "type", first.Type, "dialog", first.Dialog,
			"error", messages.ForLog(reason), "see", "parley why SERVICE GROUP")
	} else {
		delay = max(delay, r.declines.book(declineShare*time.Since(began)/time.Duration(r.mostReaders())))
	}
	if r.declines.draining {
		delay = max(delay, r.declines.drainDelay(tx.time))
	}
	setbacks.prolong(tx, declined, delay)
	r.letGo(tx, reason, delay)
}

// book takes time for a group's next turn, and returns how far off that is.
func (d *declines) book(cost time.Duration) time.Duration {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	wait := max(0, time.Until(d.booked)) + max(cost, declineGap)
	d.booked = time.Now().Add(wait)
	return wait
}

// drainDelay is as long as the drain has been leaving groups, so it soon outlasts a pass over them all.
func (d *declines) drainDelay(now time.Time) time.Duration {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.first.IsZero() {
		d.first = now
	}
	return min(max(leastDrainDecline, now.Sub(d.first)), time.Duration(messages.MaxDuration))
}
