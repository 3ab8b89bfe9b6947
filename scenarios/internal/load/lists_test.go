package load

import (
	"context"
	"slices"
	"testing"
)

func TestAClosingLoadRepeatsAPublishThatWasNotAcknowledged(t *testing.T) {
	const perRound = 2
	l := New(t, nil, 0)
	var tried []int
	sent := l.publishRounds(t.Context(), perRound, func(number int) error {
		tried = append(tried, number)
		if len(tried) == perRound+1 {
			l.closing.Store(true)
			return context.DeadlineExceeded
		}
		return nil
	})
	if want := []int{0, 1, 2, 2, 3}; sent != 2*perRound || !slices.Equal(tried, want) {
		t.Errorf("it counts %d messages, and tried %v; want %d and %v", sent, tried, 2*perRound, want)
	}
}
