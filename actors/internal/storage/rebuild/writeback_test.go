package rebuild

import (
	"log/slog"
	"testing"
	"testing/synctest"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
)

func TestAPausedDriverNeverSeesAWriteBackHalfEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const cacheBytes = 1 << 20
		core := broker.Config{Name: "main", CacheBytes: cacheBytes, Logger: slog.New(slog.DiscardHandler)}
		s, err := Builder{Core: core}.open(table.NewMemory())
		if err != nil {
			t.Fatal(err)
		}
		tables := s.Broker.Tables()
		tables.Grow(cacheBytes)
		first := s.BeginWriteBack()
		// This holds it up after its rows are stored, and before it rings the bell.
		resume := make(chan struct{})
		first.wake = func() { <-resume }
		first.start(nil, checkpoint{})

		// The backlog calls for a pause. With the disk full, no second write-back begins and waits for the first.
		tables.Grow(cacheBytes / 3)
		s.hasRoom = func(int) bool { return false }
		hasRung := make(chan bool, 1)
		go func() {
			s.BeginWriteBack()
			hasRung <- len(s.Bell()) > 0
		}()
		synctest.Wait()
		close(resume)
		if !<-hasRung {
			t.Error("the driver went on before the bell had rung")
		}
	})
}
