package engine

import (
	"testing"
	"time"
)

type setClock struct{ now time.Time }

func (c *setClock) Now() time.Time            { return c.now }
func (*setClock) At(time.Time, func()) func() { return func() {} }

func TestTimeKeepsMovingWhenTheClockIsSetBack(t *testing.T) {
	start := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	clock := &setClock{start}
	steady := newSteadyClock(clock)
	now := steady.after(time.Time{})
	for _, step := range []struct{ clock, want time.Duration }{
		{-time.Minute, 0},
		{-50 * time.Second, 9 * time.Second},
		{time.Hour, time.Hour},
	} {
		clock.now = start.Add(step.clock)
		now = steady.after(now)
		if now.Sub(start) != step.want {
			t.Errorf("with the clock at %v, the broker is at %v; want %v", step.clock, now.Sub(start), step.want)
		}
	}
}
