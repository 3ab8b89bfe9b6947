package histogram

import (
	"testing"
	"time"
)

func TestBucketsIncludeTheirBoundAndAllBelow(t *testing.T) {
	var h Histogram
	for _, span := range []time.Duration{-time.Hour, time.Second, time.Second + 1, 48 * time.Hour} {
		h.Add(int64(span))
	}
	count, sum, within := h.Seconds()
	if count != 4 || int(sum) != 48*3600+2 {
		t.Errorf("it has %d, which sum to %v", count, sum)
	}
	for bound, want := range map[float64]uint64{0.001: 1, 0.5: 1, 1: 2, 2.5: 3, 86400: 3} {
		if within[bound] != want {
			t.Errorf("%d are within %vs; want %d", within[bound], bound, want)
		}
	}
}

func TestTheSumOfLongWaitsDoesNotOverflow(t *testing.T) {
	var h Histogram
	const waits, day = 200_000, 24 * time.Hour
	for range waits {
		h.Add(int64(day))
	}
	if _, sum, _ := h.Seconds(); sum < 0.999*waits*day.Seconds() {
		t.Errorf("the sum is %v", sum)
	}
}
