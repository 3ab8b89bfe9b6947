package store_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// dropIndexes leaves a stopped store as a kill does, so that JetStream reads its blocks again.
func dropIndexes(t *testing.T, dir string) {
	t.Helper()
	for _, stream := range []string{journalStream, snapshotsA, snapshotsB} {
		check(t, os.RemoveAll(filepath.Join(blocksFolder(dir, stream), "index.db")))
	}
}

func snapshots(t *testing.T, dir string) (whole []*persistence.Snapshot, broken []string) {
	t.Helper()
	s := must(store.Open(t.Context(), dir))
	whole, broken, err := s.Snapshots(t.Context())
	check(t, err)
	check(t, s.Close())
	return whole, broken
}

func TestOneBadByteNeverCostsATrimmedJournalAllItsSnapshots(t *testing.T) {
	t.Parallel()
	const days = 10
	s := live(t, days, 16)
	check(t, s.Stop())
	if found := must(verify(t, s.dir)); found.OldestPosition == 0 {
		t.Fatalf("the journal is not trimmed: %+v", found)
	}
	whole, _ := snapshots(t, s.dir)
	snapshots := map[string]*persistence.Snapshot{"base": whole[0], "next": whole[1], "latest": whole[len(whole)-1]}
	for name, snapshot := range snapshots {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := clone(t, s.dir)
			stream := map[byte]string{'A': snapshotsA, 'B': snapshotsB}[snapshot.Name[len(snapshot.Name)-1]]
			check(t, edit(filepath.Join(blocksFolder(dir, stream), "1.blk"), func(content []byte) []byte {
				// This is past the subject and the header of its first part.
				content[bytes.Index(content, []byte(snapshot.Name))+3*len(snapshot.Name)] ^= 1
				return content
			}))
			dropIndexes(t, dir)
			const posts = (days + 1) * postsADay
			if served, err := waiting(t, clone(t, dir)); served != posts || err != nil {
				t.Fatalf("a start served %d of %d messages, with %v", served, posts, err)
			}
			repaired := must(store.Repair(t.Context(), dir, store.RepairOptions{}))
			if name == "base" && len(repaired.Problems) == 0 {
				t.Fatalf("nothing was found: %+v", repaired)
			}
			wantWaiting(t, dir, posts)
		})
	}
}

// JetStream does not note what it purges from a block that it empties, yet keeps the block if that
// holds the notes of an earlier purge.
func TestARemovedSnapshotThatACrashBringsBackIsNoProblem(t *testing.T) {
	t.Parallel()
	s := live(t, 2, 16)
	check(t, s.Stop())
	whole, _ := snapshots(t, s.dir)
	// These are what two kills leave of a third snapshot. The second does not fit in the first's block.
	sequence := whole[1].Name[:20]
	first := sequence + "-0000000002-00000001-A"
	second := sequence + "-0000000002-00000002-A"
	dir := must(embedded.Lock(s.dir))
	server := must(embedded.StartJournal(dir, quiet))
	js := must(server.JetStream())
	config := persistence.Config{JetStream: js, Broker: "main", MarkFile: dir.MarkFile()}
	journal := must(persistence.Open(t.Context(), config))
	for _, part := range []string{first + ".1", first + ".2", second + ".1", second + ".2"} {
		must(js.Publish(t.Context(), "$PARLEY.SNAPSHOT.main.A."+part, make([]byte, 3<<20)))
	}
	for _, name := range []string{first, second} {
		check(t, journal.RemoveSnapshot(t.Context(), name))
	}
	// Two later snapshots hold the same state as the second.
	var entries [][]byte
	check(t, journal.ReadSnapshot(t.Context(), whole[1], persistence.State, func(some [][]byte) error {
		entries = append(entries, some...)
		return nil
	}))
	for range 2 {
		must(journal.WriteSnapshot(t.Context(), persistence.Draft{
			Cursor: whole[1].Cursor,
			Time:   whole[1].Time,
			Taken:  whole[1].Taken,
			State:  slices.Values(entries),
			Index:  slices.Values(entries[:0]),
		}))
	}
	server.Stop()
	check(t, dir.Unlock())
	dropIndexes(t, s.dir)
	if _, broken := snapshots(t, s.dir); !slices.Equal(broken, []string{second}) {
		t.Fatalf("the crash brought back %q, so this test shows nothing", broken)
	}
	wantWaiting(t, s.dir, 3*postsADay)
}
