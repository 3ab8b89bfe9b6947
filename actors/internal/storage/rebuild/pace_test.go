package rebuild

import (
	"testing"
	"time"
)

func TestOnlyAStepThatAddsToALargeBacklogPauses(t *testing.T) {
	const steps = 200
	var p pacer
	var total time.Duration
	for step := range steps {
		backlog := float64(step) / steps
		pause := p.pauseAt(backlog)
		if pause > longestPause || pause > 0 && backlog <= paceFrom {
			t.Fatalf("a pause of %s at %.2f", pause, backlog)
		}
		if small := p.pauseAt(backlog); small != 0 {
			t.Fatalf("a step that added nothing pauses for %s at %.2f", small, backlog)
		}
		total += pause
	}
	if total < 500*time.Millisecond {
		t.Fatalf("the store has gained only %s", total)
	}
}
