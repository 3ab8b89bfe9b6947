// Package histogram counts durations in fixed buckets. Adding one takes no lock and no memory.
package histogram

import "time"

// bounds are those of the buckets, which include them. They run from a quick turn to a backlog of a day.
var bounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour,
}

// Histogram is empty as its zero value, and a copy is a reading.
type Histogram struct {
	// counts has one more for what is beyond all bounds.
	counts [len(bounds) + 1]uint64
	// nanoseconds is a float, as a million waits of a day would overflow an integer.
	nanoseconds float64
}

// Add counts a duration in nanoseconds. One below zero, as after a clock was set back, counts as zero.
func (h *Histogram) Add(nanoseconds int64) {
	bucket := 0
	for bucket < len(bounds) && time.Duration(nanoseconds) > bounds[bucket] {
		bucket++
	}
	h.counts[bucket]++
	h.nanoseconds += float64(max(0, nanoseconds))
}

// Seconds returns the number of durations, their sum, and for each bound the number that are within it.
func (h *Histogram) Seconds() (count uint64, sum float64, within map[float64]uint64) {
	within = make(map[float64]uint64, len(bounds))
	for i, bound := range bounds {
		count += h.counts[i]
		within[bound.Seconds()] = count
	}
	return count + h.counts[len(bounds)], h.nanoseconds / float64(time.Second), within
}
