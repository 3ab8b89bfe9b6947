package diskstore

import (
	"path/filepath"
	"testing"
)

func TestATableThatGrowsAtItsEndIsNotRewritten(t *testing.T) {
	const writes, rows, rowBytes = 20, 1000, 400
	s := open(t, filepath.Join(t.TempDir(), "state"))
	for first := 0; first < writes*rows; first += rows {
		check(t, s.Write(func(yield func(key, value []byte) bool) {
			// One of the latest rows has gone meanwhile.
			run(1, max(0, first-5), max(0, first-4), 0)(yield)
			run(1, first, first+rows, rowBytes)(yield)
		}))
	}
	levels := s.db.Metrics().Levels
	if direct := levels[len(levels)-1].TableBytesIngested; direct < writes*rows*rowBytes {
		t.Fatalf("only %d bytes went straight to the lowest level", direct)
	}
}
