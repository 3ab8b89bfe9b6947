// Package events is what Parley stores: the protobuf schema of journal entries. Events are facts,
// so applying one needs no rule, and old history replays the same after the rules change.
package events

//go:generate buf generate

import "time"

// Time returns a stored time. The stored 0, which means none, gives the zero time.
func Time(nanos int64) time.Time {
	if nanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanos).UTC()
}

// Nanos is the inverse of [Time].
func Nanos(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// Earliest returns the first of two stored times, either of which may be none.
func Earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// Due reports whether a stored time, which may be none, has come.
func Due(deadline, now int64) bool { return deadline != 0 && deadline <= now }
