// Package hostclock reads the host's clock, and doubts it when it leaps. A clock that is wrong for a
// moment would otherwise expire every key, lifetime and timer, and all history.
package hostclock

import (
	"log/slog"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/host"

	"github.com/parley/parley/messages"
)

// Readings are the host's clocks.
type Readings interface {
	// Now returns the time of day, which can be set, and the time that has passed since some fixed
	// moment, which cannot. The second may stand still while the host sleeps.
	Now() (wall time.Time, awake time.Duration)
	// Uptime returns the time since the host's start, with its sleep, to a second; or 0 if unknown.
	Uptime() time.Duration
}

// Clock gives the host's time of day while that keeps pace with the time since the host's start.
// After a leap it counts on from where it was, until the leap has lasted [messages.ClockPatience].
// It is safe for concurrent use.
type Clock struct {
	host   Readings
	logger *slog.Logger

	mutex sync.Mutex
	// believed is the last time that it gave, and elapsed the moment at which it did.
	believed time.Time
	elapsed  time.Duration
	// slept is how long the host has slept, and uptimeAhead what its uptime had on elapsed at first.
	slept, uptimeAhead time.Duration
	// leap is how far the host is ahead of believed, or 0, and leapedAt the moment at which that began.
	leap, leapedAt time.Duration
	// wrongSince is when the broker last ran, while the host's time is no plausible downtime after that.
	wrongSince time.Time
}

// New returns a clock that starts at the host's time.
func New(host Readings, logger *slog.Logger) *Clock {
	c := &Clock{host: host, logger: logger}
	c.believed, c.elapsed = host.Now()
	c.uptimeAhead = host.Uptime() - c.elapsed
	return c
}

// Now returns the time.
func (c *Clock) Now() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.read()
	return c.believed
}

// At calls ring once the time has come, and within a second in any case, since a timer does not
// notice the clock being set.
func (c *Clock) At(when time.Time, ring func()) (cancel func()) {
	timer := time.AfterFunc(min(when.Sub(c.Now()), time.Second), ring)
	return func() { timer.Stop() }
}

// Resume tells when the broker last ran. Longer downtime than is plausible is doubted like a leap.
func (c *Clock) Resume(lastSeen time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.read()
	if lastSeen.IsZero() || isPlausible(c.believed.Sub(lastSeen)) {
		return
	}
	c.wrongSince = lastSeen
	// The broker's time never goes back by itself, so a host that is behind does no harm.
	if c.believed.After(lastSeen) {
		c.believed = lastSeen
		c.read()
	}
}

// Believe takes the host's time as it is, and returns it.
func (c *Clock) Believe() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.read()
	c.believed = c.believed.Add(c.leap)
	c.leap = 0
	c.wrongSince = time.Time{}
	return c.believed
}

// Doubt returns the host's own time and, during a leap, how much longer that will be doubted.
func (c *Clock) Doubt() (hostTime time.Time, left time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.read()
	if c.leap == 0 {
		return c.believed, 0
	}
	return c.believed.Add(c.leap), c.leapedAt + messages.ClockPatience - c.elapsed
}

func (c *Clock) read() {
	wall, awake := c.host.Now()
	c.countOn(awake)
	if !agree(wall.Sub(c.believed), 0) {
		// Only now, since the uptime takes a system call.
		c.noteSleep()
		c.countOn(awake)
	}
	leap := wall.Sub(c.believed)
	switch {
	case c.wasSetRight(wall):
		c.wrongSince = time.Time{}
	case agree(leap, 0):
	case c.leap == 0, !agree(leap, c.leap):
		c.logger.Warn("the host's clock has leapt, and is not believed until that has lasted",
			"host", wall.UTC(), "broker", c.believed.UTC(), "patience", messages.ClockPatience)
		c.leap = leap
		c.leapedAt = c.elapsed
		return
	case c.elapsed-c.leapedAt < messages.ClockPatience:
		c.leap = leap
		return
	default:
		c.logger.Warn("the leap of the host's clock has lasted, and is now believed", "host", wall.UTC())
		c.wrongSince = time.Time{}
	}
	c.believed = wall
	c.leap = 0
}

// countOn moves the believed time by what has passed.
func (c *Clock) countOn(awake time.Duration) {
	elapsed := awake + c.slept
	c.believed = c.believed.Add(elapsed - c.elapsed)
	c.elapsed = elapsed
}

func (c *Clock) noteSleep() {
	if missed := c.host.Uptime() - c.uptimeAhead - c.elapsed; missed > messages.ClockTolerance/2 {
		c.slept += missed
	}
}

// wasSetRight reports whether a host that gave no plausible downtime at the start, as one without a
// battery does not, now gives some.
func (c *Clock) wasSetRight(wall time.Time) bool {
	return !c.wrongSince.IsZero() && isPlausible(wall.Sub(c.wrongSince))
}

func isPlausible(downtime time.Duration) bool {
	return -messages.ClockTolerance <= downtime && downtime <= messages.PlausibleDowntime
}

func agree(a, b time.Duration) bool { return (a - b).Abs() <= messages.ClockTolerance }

// System is the readings of the host that the program runs on.
type System struct{}

var programStart = time.Now()

// Now is for [Readings].
func (System) Now() (wall time.Time, awake time.Duration) {
	now := time.Now()
	return now.Round(0), now.Sub(programStart)
}

// Uptime is for [Readings].
func (System) Uptime() time.Duration {
	seconds, _ := host.Uptime() // Without it, a sleep is doubted like any other leap.
	return time.Duration(seconds) * time.Second
}
