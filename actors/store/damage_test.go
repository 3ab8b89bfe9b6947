package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// splitBlocks stores a stream again in JetStream's smallest blocks, which it picks for a stream with
// a small limit, so that a small store has a first, a middle and a last one.
func splitBlocks(t *testing.T, dataDir string) {
	t.Helper()
	ctx := t.Context()
	dir := must(embedded.Lock(dataDir))
	var configs []jetstream.StreamConfig
	var stored []*jetstream.RawStreamMsg
	server := must(embedded.StartJournal(dir, quiet))
	for _, name := range []string{journalStream, snapshotsA, snapshotsB} {
		stream := must(must(server.JetStream()).Stream(ctx, name))
		configs = append(configs, stream.CachedInfo().Config)
		for sequence := range stream.CachedInfo().State.LastSeq {
			stored = append(stored, must(stream.GetMsg(ctx, sequence+1)))
		}
	}
	server.Stop()
	check(t, os.RemoveAll(dir.Path(embedded.JournalFolder)))
	check(t, embedded.FillJournal(dir, quiet, func(server *embedded.Server) error {
		js := must(server.JetStream())
		for _, config := range configs {
			small := config
			small.MaxBytes = 1 << 10
			must(js.CreateStream(ctx, small))
			must(js.UpdateStream(ctx, config))
		}
		for _, message := range stored {
			must(js.Publish(ctx, message.Subject, message.Data))
		}
		return nil
	}))
	check(t, dir.Unlock())
}

var harms = map[string]func(block string) error{
	"flipped byte": func(block string) error {
		return edit(block, func(content []byte) []byte { content[len(content)/2] ^= 1; return content })
	},
	"cut tail": func(block string) error {
		return edit(block, func(content []byte) []byte { return content[:len(content)-20] })
	},
	"deleted block": os.Remove,
}

func TestDamageIsFoundAndNeverServedPast(t *testing.T) {
	t.Parallel()
	const days = 3
	s := live(t, days, 4<<10)
	check(t, s.Stop())
	splitBlocks(t, s.dir)
	// The state's store would stand in for the records before its last.
	check(t, os.RemoveAll(filepath.Join(s.dir, embedded.StateFolder)))
	for _, stream := range []string{journalStream, snapshotsA} {
		count := len(must(filepath.Glob(filepath.Join(blocksFolder(s.dir, stream), "*.blk"))))
		if count < 3 {
			t.Fatalf("%s has %d blocks", stream, count)
		}
		for place, block := range map[string]int{"first": 1, "middle": count/2 + 1, "last": count} {
			for name, harm := range harms {
				for _, killed := range []bool{false, true} {
					t.Run(fmt.Sprintf("%s, %s, %s, killed %t", stream, place, name, killed), func(t *testing.T) {
						t.Parallel()
						dir := clone(t, s.dir)
						check(t, harm(filepath.Join(blocksFolder(dir, stream), fmt.Sprint(block, ".blk"))))
						// Only a clean stop leaves an index, which changes how JetStream recovers.
						if killed {
							check(t, os.Remove(filepath.Join(blocksFolder(dir, stream), "index.db")))
						}
						// Snapshots stand in for old records, and records for any snapshot.
						checkDamaged(t, dir, (days+1)*postsADay, stream == journalStream && place == "last")
					})
				}
			}
		}
	}
}

func checkDamaged(t *testing.T, dir string, posts int, loses bool) {
	t.Helper()
	served, err := waiting(t, clone(t, dir))
	if _, halted := errors.AsType[*persistence.DamageError](err); halted != loses || !halted && served != posts {
		t.Fatalf("a start served %d of %d messages, with %v", served, posts, err)
	}
	repaired := must(store.Repair(t.Context(), dir, store.RepairOptions{}))
	if len(repaired.Problems)+repaired.Unfinished == 0 {
		t.Fatalf("nothing was found: %+v", repaired)
	}
	lost := int(repaired.Reached - repaired.Position)
	if (lost > 0) != loses || lost > postsADay {
		t.Fatalf("the repair gave %+v", repaired)
	}
	wantWaiting(t, dir, posts-lost)
}

func TestWithoutAGoodSnapshotATrimmedJournalIsNotServed(t *testing.T) {
	t.Parallel()
	s := live(t, 10, 16)
	check(t, s.Stop())
	for _, stream := range []string{snapshotsA, snapshotsB} {
		check(t, os.RemoveAll(filepath.Dir(blocksFolder(s.dir, stream))))
	}
	if _, err := waiting(t, s.dir); !errors.As(err, new(*persistence.DamageError)) {
		t.Errorf("a start gave %v", err)
	}
	if _, err := store.Repair(t.Context(), s.dir, store.RepairOptions{}); !errors.Is(err, store.ErrUnrecoverable) {
		t.Errorf("a repair gave %v", err)
	}
}

func TestALostJournalIsRepairedFromTheLatestSnapshot(t *testing.T) {
	t.Parallel()
	s := live(t, 2, 16)
	check(t, s.Stop())
	check(t, os.RemoveAll(filepath.Dir(blocksFolder(s.dir, journalStream))))
	checkDamaged(t, s.dir, 3*postsADay, true)
}
