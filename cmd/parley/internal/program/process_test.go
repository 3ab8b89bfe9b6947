package program

import (
	"testing"
	"time"
)

func TestOnlyTheFirstTurnKeepsWhatWasSaidBeforeIt(t *testing.T) {
	m := &member{process: &process{stderr: &stderr{}}, idle: time.NewTimer(time.Hour)}
	for _, want := range []string{"early", ""} {
		_, _ = m.stderr.Write([]byte("early"))
		m.held = map[uint64]*turn{}
		m.add(&turn{})
		if got := m.stderr.lastWords(); got != want {
			t.Errorf("turn %d has %q", m.lastTurn, got)
		}
	}
}
