package program

import "testing"

func TestOnlyTheFirstTurnKeepsWhatWasSaidBeforeIt(t *testing.T) {
	p := &process{stderr: &stderr{}}
	for _, want := range []string{"early", ""} {
		_, _ = p.stderr.Write([]byte("early"))
		if turn := p.beginTurn(); p.stderr.lastWords() != want {
			t.Errorf("turn %d has %q", turn, p.stderr.lastWords())
		}
	}
}
