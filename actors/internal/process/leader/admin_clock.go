package leader

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

// resetClock is the admin verb.
func (a *admin) resetClock(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	if refusal := messages.DecodeRequest(data, &messages.ClockReset{}); refusal != nil {
		return nil, refusal
	}
	readings := make(chan messages.ClockReading, 1)
	l, err := a.config.Current.Require()
	if err == nil {
		err = l.engine.Do(ctx, func(core *broker.Broker) {
			now := a.config.Clock.Believe()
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

// advanceClock is the admin verb.
func (a *admin) advanceClock(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	// Stored times end in 2262, and timers must fit before that.
	const lastYear = 2150
	var request messages.ClockAdvance
	if refusal := messages.DecodeRequest(data, &request); refusal != nil {
		return nil, refusal
	}
	clock := a.config.Clock.Source
	by := time.Duration(request.By)
	switch {
	case a.config.AdvanceClock == nil:
		return nil, messages.Forbidden.Errorf("this broker goes by the real clock; only that of a fork can be moved")
	case by < 0 || clock.Now().Add(by).Year() > lastYear:
		return nil, messages.BadRequest.Errorf("the clock goes only forward, and not past the year %d", lastYear)
	}
	l, err := a.config.Current.Require()
	if err == nil {
		err = l.engine.Do(ctx, func(core *broker.Broker) {
			if a.config.Forked {
				core.ShiftHolds(by)
			}
			a.config.AdvanceClock(by)
		})
	}
	if err == nil {
		err = l.engine.Settle(ctx)
	}
	if err != nil {
		const format = "the clock may have moved, but not all that fell due has taken effect: %v"
		return nil, messages.Internal.Errorf(format, err)
	}
	reply, _ := messages.Encode(messages.ClockReading{Now: clock.Now().UTC()}) // Its year has been checked.
	return reply, nil
}

// ageHolds runs locks and waits down in real time. Under a clock that stands, a receive would never
// be answered, and a worker that has died would hold its group for good.
func ageHolds(e *engine.Engine) (stop func()) {
	const step = 50 * time.Millisecond
	return background.Spawn(context.Background(), func(ctx context.Context) {
		last := time.Now()
		background.Every(ctx, step, func() {
			passed := time.Since(last)
			if e.Submit(engine.Task{Run: func(core *broker.Broker) { core.ShiftHolds(-passed) }}) {
				last = last.Add(passed)
			}
		})
	})
}
