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
func (sr *search) positionAt(ctx context.Context, t time.Time) (uint64, error) {
	_, latest, err := sr.end(ctx)
	if err != nil {
		return 0, err
	}
	afterAll := !t.Before(latest.Time)
	// A time that is yet to come may be one that an entry got while the clock was ahead.
	if afterAll && !t.After(time.Now()) {
		return latest.Position, nil
	}
	for i := range slices.Backward(sr.segments) {
		if position, passed, err := sr.passingIn(ctx, i, t.UnixNano()); passed || err != nil {
			return position, err
		}
	}
	if afterAll {
		return latest.Position, nil
	}
	return sr.oldest().Position, nil
}

// passingIn returns the position after which the clock last passed a time, in one of the segments.
func (sr *search) passingIn(ctx context.Context, segment int, t int64) (position uint64, passed bool, err error) {
	s := sr.segments[segment]
	before := events.Nanos(sr.startOf(segment).Time)
	if note := s.note(); note != nil && !note.SetsClockBack && (t < before || t >= events.Nanos(s.snapshot.Time)) {
		return 0, false, nil
	}
	err = sr.eachStretch(ctx, s, withoutTerms, func(stretch *events.Stretch) error {
		if stretch.LastPosition == stretch.AfterPosition {
			return nil
		}
		if stretch.SetsClockBack || before <= t && t < stretch.LastTime {
			entries, _, err := sr.entries(ctx, stretch)
			if err != nil {
				return err
			}
			for _, raw := range entries {
				if before <= t && t < raw.ClockBefore() {
					position = raw.Position - 1
					passed = true
				}
				before = raw.Time
			}
		}
		before = stretch.LastTime
		return nil
	})
	return position, passed, err
}

// timeOf returns the time of the entry at a position, or the zero time if none is kept.
func (sr *search) timeOf(ctx context.Context, position uint64) (found time.Time, _ error) {
	for i := range sr.segments {
		if start := sr.startOf(i); start.Position == position {
			return start.Time, nil
		}
	}
	err := sr.walk(ctx, walk{first: position, last: position, each: func(raw RawEntry) error {
		found = events.Time(raw.Time)
		return errEnough
	}})
	return found, err
}
