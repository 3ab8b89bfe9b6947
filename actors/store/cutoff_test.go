package store_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence"
)

func wantUnfinished(t *testing.T, dir string) {
	t.Helper()
	_, startErr := waiting(t, dir)
	_, verifyErr := verify(t, dir)
	if !errors.Is(startErr, persistence.ErrRestoring) || !errors.Is(verifyErr, persistence.ErrRestoring) {
		t.Fatalf("a start gave %v, and verify %v", startErr, verifyErr)
	}
}

func setUnfinished(t *testing.T, dir, job string) {
	t.Helper()
	layout := fmt.Appendf(nil, `{"broker":"main","unfinished":%q}`, job)
	check(t, os.WriteFile(filepath.Join(dir, "layout.json"), layout, 0o600))
}

func TestARestoreThatWasCutOffIsNotServedAndCanRunAgain(t *testing.T) {
	t.Parallel()
	file := live(t, 2, 16).backup(t, true)
	cutAfter := func(reads int) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			t.Helper()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			backup := must(store.Open(ctx, file))
			if reads == 0 {
				cancel()
			}
			backup.Progress = func(_, _ uint64) {
				reads--
				if reads == 0 {
					cancel()
				}
			}
			if _, err := backup.Restore(ctx, dir); !errors.Is(err, context.Canceled) {
				t.Fatalf("the restore gave %v", err)
			}
			check(t, backup.Close())
		}
	}
	for name, cut := range map[string]func(*testing.T, string){
		"at once":             cutAfter(0),
		"at the first record": cutAfter(1),
		"in a snapshot":       cutAfter(13),
		"near the end":        cutAfter(35),
		"before the last step": func(t *testing.T, dir string) {
			t.Helper()
			check(t, restore(t, file, dir))
			setUnfinished(t, dir, "restore")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			cut(t, dir)
			wantUnfinished(t, dir)
			_, err := store.Repair(t.Context(), dir, store.RepairOptions{})
			if !errors.Is(err, persistence.ErrRestoring) {
				t.Errorf("a repair gave %v", err)
			}
			check(t, restore(t, file, dir))
			wantWaiting(t, dir, 3*postsADay)
		})
	}
}

func TestARepairThatWasCutOffIsNotServedAndCanRunAgain(t *testing.T) {
	t.Parallel()
	const kept = 3*postsADay - 1
	s := live(t, 2, 16)
	check(t, s.Stop())
	block := filepath.Join(blocksFolder(s.dir, journalStream), "1.blk")
	check(t, harms["cut tail"](block))
	damaged := must(os.ReadFile(filepath.Clean(block)))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupting := store.RepairOptions{Progress: func(_, _ uint64) { cancel() }}
	if _, err := store.Repair(ctx, s.dir, interrupting); !errors.Is(err, context.Canceled) {
		t.Fatalf("an interrupted repair gave %v", err)
	}
	foretold := must(store.Repair(t.Context(), s.dir, store.RepairOptions{DryRun: true}))
	repaired := must(store.Repair(t.Context(), s.dir, store.RepairOptions{}))
	if foretold.Extent != repaired.Extent || repaired.Reached != repaired.Position+1 {
		t.Fatalf("the dry run gave %+v, and the repair %+v", foretold, repaired)
	}
	if !bytes.Equal(damaged, must(os.ReadFile(filepath.Join(blocksFolder(repaired.Copy, journalStream), "1.blk")))) {
		t.Error("the copy is not the store as it was")
	}
	wantPrivate(t, s.dir)

	// Taking back the last moves of a repair gives what a kill between them leaves.
	aside := filepath.Base(repaired.Copy)
	moves := [][2]string{
		{"journal.mark", "repairing/journal.mark"}, {aside + "/journal.mark", "journal.mark"},
		{"journal", "repairing/journal"}, {aside + "/journal", "journal"},
	}
	for undone := range len(moves) + 1 {
		t.Run(fmt.Sprint(undone, " moves before the end"), func(t *testing.T) {
			t.Parallel()
			dir := clone(t, s.dir)
			check(t, os.Mkdir(filepath.Join(dir, "repairing"), 0o700))
			check(t, os.WriteFile(filepath.Join(dir, "repairing", "outcome.json"), must(json.Marshal(repaired)), 0o600))
			for _, move := range moves[:undone] {
				check(t, os.Rename(filepath.Join(dir, move[0]), filepath.Join(dir, move[1])))
			}
			setUnfinished(t, dir, "repair")
			wantUnfinished(t, dir)
			again := must(store.Repair(t.Context(), dir, store.RepairOptions{}))
			isSame := again.Extent == repaired.Extent && again.Reached == repaired.Reached
			if !isSame || len(must(verify(t, again.Copy)).Problems) == 0 {
				t.Errorf("the second run gave %+v", again)
			}
			wantWaiting(t, dir, kept)
		})
	}
}
