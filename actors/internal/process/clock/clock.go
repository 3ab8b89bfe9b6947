// Package clock gives a process its time, and checks the host's clock against what the broker last saw.
package clock

import (
	"context"
	"os"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/host/hostclock"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

// lastSeenFile tells when a broker last ran. The journal of an idle one does not, so its next start
// would look like long downtime.
const lastSeenFile = "last-seen"

// Clock is the time of a process. It is safe for concurrent use.
type Clock struct {
	// Source is what the engine goes by.
	Source engine.Clock
	// host is nil unless Source is the host's clock. Any other is believed as it is.
	host *hostclock.Clock
	dir  *embedded.Directory
}

// New returns a clock that keeps its notes in a data directory.
func New(source engine.Clock, dir *embedded.Directory) *Clock {
	host, _ := source.(*hostclock.Clock)
	return &Clock{Source: source, host: host, dir: dir}
}

// IsReal reports whether the time is the host's.
func (c *Clock) IsReal() bool { return c.host != nil }

// KeepLastSeen notes the time every hour. It first writes after an hour, by when the host's clock has
// been believed or corrected.
func (c *Clock) KeepLastSeen() (stop func()) {
	return background.Spawn(context.Background(), func(ctx context.Context) {
		for background.Pause(ctx, time.Hour); ctx.Err() == nil; background.Pause(ctx, time.Hour) {
			now := c.Source.Now().UTC().Format(time.RFC3339)
			_ = os.WriteFile(c.dir.Path(lastSeenFile), []byte(now), 0o600) // At worst a start doubts its clock.
		}
	})
}

// Resume has the host's clock checked against the time of the journal's last entry.
func (c *Clock) Resume(lastEntry time.Time) {
	if c.host == nil {
		return
	}
	lastSeen := lastEntry
	noted, _ := os.ReadFile(c.dir.Path(lastSeenFile)) // It may be absent.
	if at, err := time.Parse(time.RFC3339, string(noted)); err == nil && at.After(lastSeen) {
		lastSeen = at
	}
	c.host.Resume(lastSeen)
}

// Gap returns nil while the broker's time is the host's.
func (c *Clock) Gap(brokerTime time.Time) *messages.ClockGap {
	hostTime := c.Source.Now()
	doubted := time.Duration(0)
	if c.host != nil {
		hostTime, doubted = c.host.Doubt()
	}
	if doubted == 0 && brokerTime.Sub(hostTime) <= messages.ClockTolerance {
		return nil
	}
	return &messages.ClockGap{HostTime: hostTime.UTC(), DoubtedFor: messages.Duration(doubted.Round(time.Second))}
}

// Believe returns the time, and ends any doubt of a leap.
func (c *Clock) Believe() time.Time {
	now := c.Source.Now()
	if c.host != nil {
		now = c.host.Believe()
	}
	return now
}
