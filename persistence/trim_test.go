package persistence_test

import (
	"context"
	"crypto/rand"
	"flag"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

var trimMiB = flag.Int("trim-mib", 256, "how much BenchmarkAppendsDuringATrim removes, of records and of a snapshot")

// longHistory returns a journal with so many MiB of records, and then a snapshot of as many.
func longHistory(tb testing.TB, mebibytes int) (*persistence.Journal, *persistence.Writer, *persistence.Snapshot) {
	tb.Helper()
	require := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	dir, err := embedded.Lock(tb.TempDir())
	require(err)
	server, err := embedded.StartJournal(dir, quiet)
	require(err)
	tb.Cleanup(func() {
		server.Stop()
		require(dir.Unlock())
	})
	streams, err := server.JetStream()
	require(err)
	journal, err := persistence.Open(tb.Context(),
		persistence.Config{JetStream: streams, Broker: "main", MarkFile: dir.MarkFile(), Logger: quiet})
	require(err)
	writer, err := journal.Lead(tb.Context(), persistence.Cursor{}, func(persistence.Record) error { return nil })
	require(err)
	tb.Cleanup(func() { require(writer.Close()) })

	entry := make([]byte, 1<<20)
	_, _ = rand.Read(entry) // It never fails.
	entries := slices.Repeat([][]byte{entry}, mebibytes)
	for record := range slices.Chunk(entries, 1) {
		require(writer.Append(tb.Context(), record))
	}
	draft := persistence.Draft{
		Cursor: writer.Cursor(),
		State:  slices.Values(entries),
		Index:  slices.Values(entries[:0]),
	}
	snapshot, err := journal.WriteSnapshot(tb.Context(), draft)
	require(err)
	return journal, writer, snapshot
}

func TestATrimOfManyBlocksTakesEffectAtOnceAndRemovesThemInSteps(t *testing.T) {
	t.Parallel()
	journal, writer, base := longHistory(t, 20)
	check(t, writer.Append(t.Context(), record("kept")))
	check(t, journal.BeginTrim(t.Context(), base))
	begun, err := journal.Extent(t.Context())
	check(t, err)
	if begun.First != base.Cursor.Sequence+1 || !begun.Trimming || begun.Bytes < 10<<20 {
		t.Fatalf("after one step the journal has %+v", begun)
	}
	_, err = journal.Read(t.Context(), persistence.Cursor{}, func(persistence.Record) error { return nil })
	wantError(t, err, persistence.ErrTrimmed)

	check(t, journal.FinishTrim(t.Context(), begun.First))
	finished, err := journal.Extent(t.Context())
	check(t, err)
	if finished.First != begun.First || finished.Trimming || finished.Bytes > 1<<10 {
		t.Fatalf("at the end the journal has %+v", finished)
	}
	var kept []string
	_, err = journal.Read(t.Context(), base.Cursor, collect(&kept))
	check(t, err)
	wantEqual(t, kept, []string{"kept"})
}

func TestASnapshotOfManyPartsIsRemovedWhole(t *testing.T) {
	t.Parallel()
	journal, _, kept := longHistory(t, 1)
	zeros := slices.Repeat([][]byte{make([]byte, 1<<20)}, 70)
	draft := persistence.Draft{Cursor: kept.Cursor, State: slices.Values(zeros), Index: slices.Values(zeros[:0])}
	large, err := journal.WriteSnapshot(t.Context(), draft)
	check(t, err)
	check(t, journal.RemoveSnapshot(t.Context(), large.Name))
	left, err := journal.Contents.SnapshotNames(t.Context())
	check(t, err)
	wantEqual(t, left, []string{kept.Name})
}

// BenchmarkAppendsDuringATrim reports the longest append while records and a snapshot are removed.
func BenchmarkAppendsDuringATrim(b *testing.B) {
	for b.Loop() {
		journal, writer, base := longHistory(b, *trimMiB)
		trimming, finish := context.WithCancel(b.Context())
		var longest time.Duration
		var work errgroup.Group
		work.Go(func() (err error) {
			for trimming.Err() == nil && err == nil {
				began := time.Now()
				err = writer.Append(b.Context(), record("small"))
				longest = max(longest, time.Since(began))
			}
			return err
		})
		work.Go(func() error {
			defer finish()
			began := time.Now()
			defer func() { b.ReportMetric(time.Since(began).Seconds(), "s/trim") }()
			if err := journal.Trim(trimming, base); err != nil {
				return err
			}
			return journal.RemoveSnapshot(trimming, base.Name)
		})
		if err := work.Wait(); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(float64(longest.Milliseconds()), "ms/longest-append")
	}
}
