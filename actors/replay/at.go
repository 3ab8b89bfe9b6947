package replay

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// At names a moment, by position or by time. The zero value is the latest.
type At struct {
	// following is the position plus 1, so that 0 means none.
	following uint64
	time      time.Time
}

// AtPosition is the moment just after the entry at a position.
func AtPosition(position uint64) At { return At{following: position + 1} }

// AtTime is the moment after every entry up to a time.
func AtTime(t time.Time) At { return At{time: t} }

// ParseAt reads a position (1042), an RFC 3339 time, a time before now (-10m, or 10m), or "now".
// Empty text is the latest moment too.
func ParseAt(text string, now time.Time) (At, error) {
	if text == "" || text == "now" {
		return At{}, nil
	}
	if position, err := strconv.ParseUint(text, 10, 63); err == nil {
		return AtPosition(position), nil
	}
	// Stored times are nanoseconds, which reach only so far.
	if t, err := time.Parse(time.RFC3339Nano, text); err == nil && events.Time(t.UnixNano()).Equal(t) {
		return AtTime(t), nil
	}
	if ago, err := messages.ParseDuration(strings.TrimPrefix(text, "-")); err == nil && ago != messages.Never {
		return AtTime(now.Add(-time.Duration(ago))), nil
	}
	const rule = "%s is not a position (1042), a time (2027-01-31T09:30:00Z), a time ago (-10m) or now"
	return At{}, messages.BadRequest.Errorf(rule, messages.Quote(text))
}

// IsZero reports whether it is the latest moment.
func (a At) IsZero() bool { return a.following == 0 && a.time.IsZero() }

// String spells it as [ParseAt] reads it.
func (a At) String() string {
	switch {
	case a.following != 0:
		return strconv.FormatUint(a.following-1, 10)
	case a.IsZero():
		return "now"
	default:
		return a.time.UTC().Format(time.RFC3339Nano)
	}
}

// resolve returns the point of a moment. For a moment given by position, it leaves the time empty.
func (sr *search) resolve(ctx context.Context, at At) (Point, error) {
	oldest := sr.oldest()
	switch {
	case at.IsZero():
		_, latest, err := sr.end(ctx)
		return latest, err
	case at.following == 0:
		position, err := sr.positionAt(ctx, at.time)
		if err == nil && position == oldest.Position && position > 0 && at.time.Before(oldest.Time) {
			return Point{}, &TrimmedError{"the time " + formatTime(at.time), oldest}
		}
		return Point{position, at.time.UTC()}, err
	}
	position := at.following - 1
	if position < oldest.Position {
		return Point{}, &TrimmedError{fmt.Sprint("position ", position), oldest}
	}
	if position > uint64(sr.segments[len(sr.segments)-1].after.Position) {
		_, latest, err := sr.end(ctx)
		if err != nil {
			return Point{}, err
		}
		if position > latest.Position {
			const rule = "there is no position %d yet; the latest is %d"
			return Point{}, messages.NotFound.Errorf(rule, position, latest.Position)
		}
	}
	return Point{Position: position}, nil
}

// resolveWithTime is [search.resolve] with the time filled in. An entry that is found spares it the search for the
// journal's end, which goes through the whole index of the latest records.
func (sr *search) resolveWithTime(ctx context.Context, at At) (Point, error) {
	if at.following != 0 {
		position := at.following - 1
		found, err := sr.timeOf(ctx, position)
		if err != nil || !found.IsZero() {
			return Point{position, found}, err
		}
	}
	return sr.resolve(ctx, at)
}

func formatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.999Z07:00") }
