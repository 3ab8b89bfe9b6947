package actors

import (
	"context"
	"os"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/host/hostclock"
	"github.com/parley/parley/messages"
)

// lastSeenFile tells when a broker last ran. The journal of an idle one does not, so its next start
// would look like long downtime.
const lastSeenFile = "last-seen"

// keepLastSeen first writes after an hour, by when the host's clock has been believed or corrected.
func (b *Broker) keepLastSeen() (stop func()) {
	return background.Spawn(context.Background(), func(ctx context.Context) {
		for background.Pause(ctx, time.Hour); ctx.Err() == nil; background.Pause(ctx, time.Hour) {
			now := b.config.Clock.Now().UTC().Format(time.RFC3339)
			_ = os.WriteFile(b.dir.Path(lastSeenFile), []byte(now), 0o600) // At worst a start doubts its clock.
		}
	})
}

// resumeClock has the host's clock checked against the time of the journal's last entry.
func (b *Broker) resumeClock(lastEntry time.Time) {
	clock, isHosts := b.config.Clock.(*hostclock.Clock)
	if !isHosts {
		return
	}
	lastSeen := lastEntry
	noted, _ := os.ReadFile(b.dir.Path(lastSeenFile)) // It may be absent.
	if at, err := time.Parse(time.RFC3339, string(noted)); err == nil && at.After(lastSeen) {
		lastSeen = at
	}
	clock.Resume(lastSeen)
}

// clockGap returns nil while the broker's time is the host's.
func (b *Broker) clockGap(brokerTime time.Time) *messages.ClockGap {
	hostTime := b.config.Clock.Now()
	doubted := time.Duration(0)
	if clock, isHosts := b.config.Clock.(*hostclock.Clock); isHosts {
		hostTime, doubted = clock.Doubt()
	}
	if doubted == 0 && brokerTime.Sub(hostTime) <= messages.ClockTolerance {
		return nil
	}
	return &messages.ClockGap{HostTime: hostTime.UTC(), DoubtedFor: messages.Duration(doubted.Round(time.Second))}
}

// resetClock is the admin verb.
func (b *Broker) resetClock(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	if refusal := messages.DecodeRequest(data, &messages.ClockReset{}); refusal != nil {
		return nil, refusal
	}
	readings := make(chan messages.ClockReading, 1)
	t, err := b.leading()
	if err == nil {
		err = t.engine.Do(ctx, func(core *broker.Broker) {
			now := b.config.Clock.Now()
			if clock, isHosts := b.config.Clock.(*hostclock.Clock); isHosts {
				now = clock.Believe()
			}
			readings <- messages.ClockReading{Now: now.UTC(), Was: core.Now()}
			core.SetTime(now)
		})
	}
	if err != nil {
		return nil, messages.Internal.Errorf("the clock may or may not have been reset; see parley status: %v", err)
	}
	reply, err := messages.Encode(<-readings)
	if err != nil {
		return nil, messages.Internal.Errorf("the clock has been reset, to a time that cannot be written: %v", err)
	}
	return reply, nil
}
