package store_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
)

func TestABackupOfATrimmedBrokerRestoresAllItsState(t *testing.T) {
	t.Parallel()
	s := live(t, 12, 16)
	found := must(store.Connect(s.admin, "main").Verify(t.Context()))
	if len(found.Problems) > 0 || found.OldestPosition == 0 || found.Snapshots < 8 {
		t.Fatalf("found %+v; want a week of history and no problem", found)
	}
	for _, withHistory := range []bool{true, false} {
		file := s.backup(t, withHistory)
		dir := filepath.Join(t.TempDir(), "data")
		if found := must(verify(t, file)); len(found.Problems) > 0 || (found.Snapshots > 1) != withHistory {
			t.Errorf("found %+v in the backup", found)
		}
		check(t, restore(t, file, dir))
		if err := restore(t, file, dir); !errors.Is(err, persistence.ErrExists) {
			t.Errorf("a second restore gave %v", err)
		}
		wantWaiting(t, dir, 13*postsADay)
		wantPrivate(t, file)
		wantPrivate(t, dir)
	}
	check(t, s.Stop())
	wantPrivate(t, s.dir)
}

func TestABackupUnderLoadHoldsAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	s := newSite(t, actors.Config{HistoryBytes: 32 << 10})
	var posted atomic.Int64
	var load errgroup.Group
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	trimmed := make(chan struct{})
	load.Go(func() error {
		for i, told := 0, false; ctx.Err() == nil; i++ {
			// Overwriting a state brings on snapshots, which a backlog that only grows would not.
			post := func(ops *client.Ops) {
				ops.Post("a", client.Text("", noise(i, 256)))
				ops.SetState(noise(i, 1<<10), client.Group("busy"))
			}
			if _, err := s.a.Do(t.Context(), post); err != nil {
				return err
			}
			posted.Add(1)
			if !told && must(s.admin.Extent(t.Context(), messages.StoreQuery{})).First > 1 {
				told = true
				close(trimmed)
			}
		}
		return nil
	})
	<-trimmed
	before := int(posted.Load())
	running := store.Connect(s.admin, "main")
	file := filepath.Join(t.TempDir(), "backup")
	// Each of these would trim what the backup has yet to read.
	forced := 0
	running.Progress = func(_, _ uint64) {
		forced++
		if forced <= 4 {
			check(t, s.Snapshot(t.Context()))
		}
	}
	must(running.Backup(t.Context(), file, true))
	if found := must(running.Verify(t.Context())); len(found.Problems) > 0 {
		t.Errorf("found %+v", found)
	}
	stop()
	check(t, load.Wait())
	dir := t.TempDir()
	check(t, restore(t, file, dir))
	if got := must(waiting(t, dir)); got < before || got > int(posted.Load()) {
		t.Errorf("%d messages were restored; %d were acknowledged before the backup", got, before)
	}
}

func TestRecordsAndPartsLargerThanOneAnswerAreBackedUp(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "nats.conf")
	check(t, os.WriteFile(config, []byte("max_payload: 64KB"), 0o600))
	// Records are compressed, so a large one is written before max_payload is lowered.
	s := newSite(t, actors.Config{})
	const posts = 560
	for i := range 10 {
		must(s.a.Do(t.Context(), func(ops *client.Ops) {
			for j := range posts {
				ops.Post("a", client.Text("", noise(i*posts+j, 256)))
			}
		}))
		if i == 8 {
			check(t, s.Snapshot(t.Context()))
		}
	}
	check(t, s.Stop())
	s = must(start(t, actors.Config{DataDir: s.dir, NATSConfig: config}))
	largest := 0
	must(s.Journal().Read(t.Context(), persistence.Cursor{}, func(record persistence.Record) error {
		largest = max(largest, len(record.Stored))
		return nil
	}))
	if largest <= 64<<10 {
		t.Fatalf("the largest record has only %d bytes", largest)
	}
	dir := t.TempDir()
	check(t, restore(t, s.backup(t, true), dir))
	wantWaiting(t, dir, 10*posts)
}

func TestACutOrAlteredBackupIsRefused(t *testing.T) {
	t.Parallel()
	file := live(t, 1, 16).backup(t, true)
	whole := must(os.ReadFile(filepath.Clean(file)))
	// The stride is below the size of a manifest or a post's record, so each is hit.
	for at := 0; at < len(whole); at += 89 {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		for name, content := range map[string][]byte{"cut": whole[:at], "altered": flipped} {
			check(t, os.WriteFile(file, content, 0o600))
			if found, err := verify(t, file); err == nil && len(found.Problems) == 0 {
				t.Fatalf("a backup that was %s at byte %d passed", name, at)
			}
			if backup, err := store.Open(t.Context(), file); err == nil {
				if plan, err := backup.Restoration(t.Context()); err == nil {
					_, err := plan.From.WriteBackup(t.Context(), io.Discard, "main", plan.Selection, anyEnd)
					if err == nil {
						t.Fatalf("a backup that was %s at byte %d can be copied", name, at)
					}
				}
				check(t, backup.Close())
			}
		}
	}
}

func TestNothingOldIsTakenForNewAfterARestore(t *testing.T) {
	t.Parallel()
	type names struct{ handle, tx string }
	use := func(s *site) names {
		begun := must(s.a.Do(t.Context(), func(ops *client.Ops) { ops.Begin("a").Send(client.Text("", "hello")) }))
		return names{begun.Results[0].Handle, must(s.a.Receive(t.Context(), messages.Receive{}))[0].Tx}
	}
	s := newSite(t, actors.Config{})
	file := s.backup(t, true)
	old := []names{use(s)}
	check(t, s.Stop())
	old = append(old, use(must(start(t, actors.Config{DataDir: s.dir}))))

	dir := t.TempDir()
	check(t, restore(t, file, dir))
	restored := must(start(t, actors.Config{DataDir: dir}))
	fresh := []names{use(restored), use(restored)}
	for _, stale := range old {
		_, err := restored.a.Commit(t.Context(), messages.Commit{Tx: stale.tx})
		if !errors.As(err, new(*messages.Error)) {
			t.Errorf("the token %s gave %v beside %v", stale.tx, err, fresh)
		}
		_, err = restored.a.Do(t.Context(), func(ops *client.Ops) { ops.On(stale.handle).End() })
		if !errors.As(err, new(*messages.Error)) {
			t.Errorf("the handle %s gave %v beside %v", stale.handle, err, fresh)
		}
	}
	must(restored.a.Commit(t.Context(), messages.Commit{Tx: fresh[0].tx}))
}

func anyEnd(persistence.Cursor) error { return nil }
