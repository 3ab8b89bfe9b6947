package replay

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/messages/events"
)

// positionAt returns the position of the last entry up to a time, or the oldest that is kept.
//
// Times rise with positions, but a clock that was set back passes some times twice. The later
// pass is the true one, so the search goes backwards.
func (v *view) positionAt(ctx context.Context, t time.Time) (uint64, error) {
	_, latest, err := v.end(ctx)
	if err != nil {
		return 0, err
	}
	afterAll := !t.Before(latest.Time)
	// A time that is yet to come may be one that an entry got while the clock was ahead.
	if afterAll && !t.After(time.Now()) {
		return latest.Position, nil
	}
	for i := range slices.Backward(v.segments) {
		if position, passed, err := v.passingIn(ctx, i, t.UnixNano()); passed || err != nil {
			return position, err
		}
	}
	if afterAll {
		return latest.Position, nil
	}
	return v.oldest().Position, nil
}

// passingIn returns the position after which the clock last passed a time, in one of the segments.
func (v *view) passingIn(ctx context.Context, segment int, t int64) (position uint64, passed bool, err error) {
	s := v.segments[segment]
	before := events.Nanos(v.startOf(segment).Time)
	if note := s.note(); note != nil && !note.SetsClockBack && (t < before || t >= events.Nanos(s.snapshot.Time)) {
		return 0, false, nil
	}
	err = v.eachStretch(ctx, s, withoutTerms, func(stretch *events.Stretch) error {
		if stretch.LastPosition == stretch.AfterPosition {
			return nil
		}
		if stretch.SetsClockBack || before <= t && t < stretch.LastTime {
			entries, _, err := v.entries(ctx, stretch)
			if err != nil {
				return err
			}
			for _, stored := range entries {
				if before <= t && t < stored.ClockBefore() {
					position = stored.Position - 1
					passed = true
				}
				before = stored.Time
			}
		}
		before = stretch.LastTime
		return nil
	})
	return position, passed, err
}

// timeOf returns the time of the entry at a position.
func (v *view) timeOf(ctx context.Context, position uint64) (found time.Time, _ error) {
	for i := range v.segments {
		if start := v.startOf(i); start.Position == position {
			return start.Time, nil
		}
	}
	err := v.walk(ctx, walk{first: position, last: position, each: func(stored Stored) error {
		found = events.Time(stored.Time)
		return errEnough
	}})
	return found, err
}
