package program

import (
	"testing"
	"time"
)

func TestOnlyTheFirstTurnKeepsWhatWasSaidBeforeIt(t *testing.T) {
	c := &child{process: &process{stderr: &stderr{}}, idle: time.NewTimer(time.Hour)}
	for _, want := range []string{"early", ""} {
		_, _ = c.stderr.Write([]byte("early"))
		c.held = map[uint64]*turn{}
		c.add(&turn{})
		if got := c.stderr.lastWords(); got != want {
			t.Errorf("turn %d has %q", c.lastTurn, got)
		}
	}
}
