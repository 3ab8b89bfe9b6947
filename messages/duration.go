package messages

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Duration is a span of time, written as text: 250ms, 90s, 1.5h, 30d or never.
type Duration time.Duration

// Never is the duration of a lifetime or TTL that does not run out.
const Never Duration = math.MaxInt64

const (
	day          = 24 * time.Hour
	durationHint = `a duration with its unit, such as "250ms", "90s", "1.5h" or "30d", of at most 100 years`
)

// ParseDuration reads a duration. A bare number is refused, since its unit would be a guess.
func ParseDuration(text string) (Duration, error) {
	if text == "never" {
		return Never, nil
	}
	days, rest := "0", text
	// No other unit has a d.
	if before, after, found := strings.Cut(text, "d"); found && strings.Trim(before, "0123456789.") == "" {
		days, rest = before, "0s"+after
	}
	hoursForDays, daysErr := time.ParseDuration(days + "h")
	remainder, restErr := time.ParseDuration(rest)
	longest := time.Duration(MaxDuration)
	if daysErr != nil || restErr != nil || strings.TrimLeft(text, "+-") == "0" || remainder < 0 ||
		hoursForDays > longest/24 || remainder > longest-24*hoursForDays {
		return 0, fmt.Errorf("%s is not %s", Quote(text), durationHint)
	}
	return Duration(24*hoursForDays + remainder), nil
}

// String returns the shortest common spelling, such as 30d or 1h30m.
func (d Duration) String() string {
	span := time.Duration(d)
	switch {
	case d == Never:
		return "never"
	case span > 0 && span%day == 0:
		return fmt.Sprintf("%dd", span/day)
	case span > 0 && span%time.Hour == 0:
		return strings.TrimSuffix(span.String(), "0m0s")
	case span > 0 && span%time.Minute == 0:
		return strings.TrimSuffix(span.String(), "0s")
	}
	return span.String()
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. Unlike [ParseDuration] it takes a minus sign,
// which only the fields after and delay then accept.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if unsigned, negative := strings.CutPrefix(string(text), "-"); negative {
		if span, err := ParseDuration(unsigned); err == nil && span != Never {
			*d = -span
			return nil
		}
	}
	*d, err = ParseDuration(string(text))
	return err
}

// CheckSpan refuses a duration below zero.
func CheckSpan(field string, span Duration) *Error {
	if span < 0 {
		return BadRequest.Errorf("%s is %s; it cannot be below 0s", field, span)
	}
	return nil
}

// OptionalTime returns a time for a field that is nil when there is none, which the zero time means.
func OptionalTime(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t)
}

// TimeOrZero is the inverse of [OptionalTime].
func TimeOrZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}
