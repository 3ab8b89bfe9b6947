package keeper_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type site struct {
	*actors.Broker
	t      *testing.T
	config actors.Config
	admin  *client.Admin
	a      *client.Client
}

func newSite(t *testing.T, config actors.Config) *site {
	config.DataDir = t.TempDir()
	config.Listen = "127.0.0.1:0"
	config.Logger = slog.New(slog.DiscardHandler)
	s := &site{t: t, config: config}
	s.start()
	t.Cleanup(func() { s.check(s.Stop()) })
	catalog := messages.Catalog{Services: map[string]messages.Service{"a": {}}}
	must(s.admin.Apply(t.Context(), messages.Apply{Catalog: catalog}))
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) start() {
	s.Broker = must(actors.Start(s.t.Context(), s.config))
	conn := must(s.Connect())
	s.admin = client.NewAdmin(conn)
	s.a = client.New(conn, "a")
}

func (s *site) resources() *messages.Resources {
	return must(s.admin.Status(s.t.Context(), messages.StatusQuery{Resources: true})).Resources
}

func (s *site) post(group, text string) {
	must(s.a.Do(s.t.Context(), func(ops *client.Ops) { ops.Post("a", client.Text("", text), client.ToGroup(group)) }))
}

// wantWhole checks that a restart brings back the same state.
func (s *site) wantWhole() {
	s.t.Helper()
	ctx := s.t.Context()
	s.check(s.Settle(ctx))
	s.check(s.Verify(ctx))
	before := must(s.Fingerprint(ctx))
	s.check(s.Stop())
	s.start()
	if after := must(s.Fingerprint(ctx)); after != before {
		s.t.Fatalf("a restart turned %s into %s", before, after)
	}
}

func manualClock() *actors.ManualClock {
	return actors.NewManualClock(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
}

func TestTrimmingByAgeKeepsTheWindowAndLiveState(t *testing.T) {
	t.Parallel()
	const window = 3
	clock := manualClock()
	s := newSite(t, actors.Config{Clock: clock, History: window * 24 * time.Hour})
	var ends []uint64
	for day := range 8 {
		s.post("old", fmt.Sprint("day ", day))
		s.check(s.Snapshot(t.Context()))
		ends = append(ends, s.resources().SnapshotPosition)
		var want uint64
		if day >= window {
			want = ends[day-window]
		}
		if got := s.resources().OldestPosition; got != want {
			t.Fatalf("on day %d history starts at %d; want %d", day, got, want)
		}
		clock.Advance(24 * time.Hour)
	}
	clock.Advance(365 * 24 * time.Hour)
	s.check(s.Settle(t.Context()))
	for range 2 {
		s.check(s.Snapshot(t.Context()))
		if got := s.resources(); got.Snapshots < 2 || got.OldestPosition < ends[len(ends)-1] {
			t.Fatalf("after a quiet year: %+v", got)
		}
	}
	s.wantWhole()
}

func TestTrimmingBySizeLeavesTwoSnapshotsAndLiveState(t *testing.T) {
	t.Parallel()
	s := newSite(t, actors.Config{Clock: manualClock(), HistoryBytes: 1})
	for i := range 20 {
		s.post(fmt.Sprint("g", i%3), strings.Repeat("x", 1000))
		s.check(s.Snapshot(t.Context()))
		if got := s.resources(); i > 0 && (got.Snapshots != 2 || got.OldestPosition == 0 || got.Problem != "") {
			t.Fatalf("after %d posts: %+v", i+1, got)
		}
	}
	s.wantWhole()
}

func TestABadSnapshotFallsBackToTheOneBefore(t *testing.T) {
	t.Parallel()
	s := newSite(t, actors.Config{Clock: manualClock(), History: time.Nanosecond})
	clock, _ := s.config.Clock.(*actors.ManualClock)
	const mark = "0f9e8d7c6b5a4321"
	for _, text := range []string{"first", "second", mark} {
		s.post("g", text)
		clock.Advance(time.Millisecond)
		s.check(s.Snapshot(t.Context()))
	}
	if got := s.resources(); got.Snapshots != 2 || got.OldestPosition == 0 {
		t.Fatalf("before the damage: %+v", got)
	}
	before := must(s.Fingerprint(t.Context()))
	s.check(s.Stop())
	streams := filepath.Join(s.config.DataDir, "journal", "jetstream", "$G", "streams")
	block := filepath.Join(streams, "PARLEY_SNAPSHOTS_A_main", "msgs", "1.blk")
	content := must(os.ReadFile(filepath.Clean(block)))
	content[bytes.LastIndex(content, []byte(mark))] ^= 1
	s.check(os.WriteFile(block, content, 0o600))
	s.start()
	if after := must(s.Fingerprint(t.Context())); after != before {
		t.Fatalf("a bad snapshot turned %s into %s", before, after)
	}
	// One snapshot is left, so the keeper takes another unasked.
	for deadline := time.Now().Add(time.Minute); s.resources().Snapshots < 2 && time.Now().Before(deadline); {
		s.check(s.Settle(t.Context()))
	}
	found := must(store.Connect(s.admin, "main").Verify(t.Context()))
	if len(found.Problems) > 0 || found.Snapshots != 2 {
		t.Fatalf("the bad snapshot was not replaced: %+v", found)
	}
}

func TestASnapshotAmidRequestsEqualsTheJournal(t *testing.T) {
	t.Parallel()
	// Enough groups for an image to take many sweeps.
	const groups, snapshots = 24 * messages.SweepStep, 5
	s := newSite(t, actors.Config{})
	for first := 0; first < groups; first += messages.SweepStep {
		must(s.a.Do(t.Context(), func(ops *client.Ops) {
			for i := range messages.SweepStep {
				ops.Post("a", client.Text("", "first"), client.ToGroup(fmt.Sprint(first+i)))
			}
		}))
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var load errgroup.Group
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		load.Go(func() (err error) {
			for ctx.Err() == nil && err == nil {
				err = s.stir(random, 2*groups)
			}
			return err
		})
	}
	for range snapshots {
		s.check(s.Snapshot(t.Context()))
	}
	stop()
	s.check(load.Wait())
	found := must(store.Connect(s.admin, "main").Verify(t.Context()))
	if len(found.Problems) > 0 || found.Snapshots != snapshots {
		t.Fatalf("found %+v", found)
	}
}

// stir makes, changes, fails or empties a group.
func (s *site) stir(random *rand.Rand, groups int) error {
	ctx := s.t.Context()
	name := fmt.Sprint(random.IntN(groups))
	taken, err := s.a.Receive(ctx, messages.Receive{})
	if err != nil || len(taken) == 0 {
		return err
	}
	kind := random.IntN(5)
	if kind == 0 {
		return s.a.Rollback(ctx, messages.Rollback{Tx: taken[0].Tx, Reason: "not now"})
	}
	_, err = s.a.Consume(ctx, taken[0], func(ops *client.Ops) {
		ops.Post("a", client.Text("", "more"), client.ToGroup(name))
		switch kind {
		case 1:
			ops.SetState(name)
		case 2:
			ops.SetTimer(name, time.Hour)
		case 3:
			ops.Begin("a").Send(client.Text("", "hello"))
		}
	})
	return err
}

func TestRestartsDoNotPutOffTheFirstSnapshot(t *testing.T) {
	t.Parallel()
	clock := manualClock()
	s := newSite(t, actors.Config{Clock: clock})
	s.check(s.Stop())
	clock.Advance(25 * time.Hour)
	s.start()
	deadline := time.Now().Add(time.Minute)
	for ticks := time.Tick(10 * time.Millisecond); s.resources().Snapshots == 0; <-ticks {
		if time.Now().After(deadline) {
			t.Fatal("a day's history has no snapshot")
		}
	}
}

func TestHistoryFromAClockThatWasAheadIsTrimmedInItsTime(t *testing.T) {
	t.Parallel()
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	clock := manualClock()
	s := newSite(t, actors.Config{Clock: clock, History: day})
	clock.Advance(year)
	s.post("g", "ahead")
	s.check(s.Snapshot(t.Context()))
	ahead := s.resources().SnapshotPosition
	clock.Advance(-year)
	must(s.admin.ResetClock(t.Context(), messages.ClockReset{}))
	for range 2 {
		s.check(s.Snapshot(t.Context()))
		clock.Advance(day)
	}
	if oldest := s.resources().OldestPosition; oldest <= ahead {
		t.Errorf("history starts at %d; want it past %d", oldest, ahead)
	}
	s.wantWhole()
}
