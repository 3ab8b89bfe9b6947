package keeper_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const bodyBytes = 16 << 10

// postNoise posts bodies that do not compress, one to a commit.
func (s *site) postNoise(group string, count int) {
	body := make([]byte, bodyBytes)
	for range count {
		_, _ = rand.Read(body) // It never fails.
		post := func(ops *client.Ops) { ops.Post("a", client.Bytes("", body), client.ToGroup(group)) }
		must(s.a.Do(s.t.Context(), post))
	}
}

// churn writes records, and leaves the state as it was.
func (s *site) churn(count int) {
	for range count {
		s.postNoise("passing", 1)
		taken := must(s.a.Receive(s.t.Context(), messages.Receive{Group: "passing"}))
		must(s.a.Consume(s.t.Context(), taken[0], nil))
	}
}

func (s *site) position() uint64 {
	return must(s.admin.Status(s.t.Context(), messages.StatusQuery{})).Position
}

// churnUntilFirstSnapshot returns the position of the latest, once there is one.
func (s *site) churnUntilFirstSnapshot() uint64 {
	for range 4000 {
		if position := s.resources().SnapshotPosition; position != 0 {
			return position
		}
		s.churn(1)
	}
	s.t.Fatal("no snapshot was taken")
	return 0
}

func TestSnapshotsWriteLessThanTheJournal(t *testing.T) {
	t.Parallel()
	const waiting = 40
	s := newSite(t, actors.Config{Clock: manualClock(), HistoryBytes: 8 * bodyBytes})
	s.postNoise("waiting", waiting)
	s.check(s.Snapshot(t.Context()))
	last := s.resources().SnapshotPosition
	for taken, churned := 0, 0; taken < 3; churned++ {
		s.churn(1)
		latest := s.resources().SnapshotPosition
		if latest == last && churned < 100*waiting {
			continue
		}
		// Each body takes two positions.
		if bodies := (latest - last) / 2; bodies < waiting*9/10 {
			t.Fatalf("a snapshot of %d bodies followed the last after records of %d", waiting, bodies)
		}
		last = latest
		taken++
	}
}

func TestABacklogIsNotWrittenAgainAsItsDrainBegins(t *testing.T) {
	t.Parallel()
	const waiting = 40
	s := newSite(t, actors.Config{Clock: manualClock(), HistoryBytes: 40 * bodyBytes})
	s.postNoise("waiting", waiting)
	filled := s.position()
	// A start has to estimate the size of the records.
	s.check(s.Stop())
	s.start()
	// Each body that is churned takes two positions.
	if position := s.churnUntilFirstSnapshot(); position < filled+2*waiting*9/10 {
		t.Fatalf("a backlog of %d bodies ended at position %d, and had a snapshot at %d", waiting, filled, position)
	}
}

func TestASnapshotWaitsForTheEndOfADrain(t *testing.T) {
	t.Parallel()
	const waiting = 80
	s := newSite(t, actors.Config{Clock: manualClock(), HistoryBytes: 40 * bodyBytes})
	s.postNoise("waiting", waiting)
	filled := s.position()
	for range waiting {
		taken := must(s.a.Receive(t.Context(), messages.Receive{}))
		must(s.a.Consume(t.Context(), taken[0], nil))
	}
	if position := s.churnUntilFirstSnapshot(); position < filled+waiting*3/4 {
		t.Fatalf("a drain of %d bodies began at position %d, and had a snapshot at %d", waiting, filled, position)
	}
}

func TestTheSizeOfHistoryLeavesOutTheTwoSnapshotsThatMustStay(t *testing.T) {
	t.Parallel()
	// History has room for the records and one more snapshot.
	s := newSite(t, actors.Config{Clock: manualClock(), HistoryBytes: 100 * bodyBytes})
	s.postNoise("waiting", 40)
	for s.resources().Snapshots < 3 {
		s.check(s.Snapshot(t.Context()))
		got := s.resources()
		if got.OldestPosition != 0 || got.History+got.LatestSnapshots != got.Stored {
			t.Fatalf("within its size, history has %+v", *got)
		}
	}
	s.check(s.Snapshot(t.Context()))
	got := s.resources()
	if got.OldestPosition == 0 || got.History > 100*bodyBytes || got.LatestSnapshots < 80*bodyBytes {
		t.Fatalf("past its size, history has %+v", *got)
	}
}

func TestATrimAmidRequestsKeepsTheState(t *testing.T) {
	t.Parallel()
	s := newSite(t, actors.Config{})
	for i := range 50 {
		s.post(fmt.Sprint(i), "first")
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var load errgroup.Group
	for seed := range uint64(4) {
		random := mathrand.New(mathrand.NewPCG(seed, 0))
		load.Go(func() (err error) {
			for ctx.Err() == nil && err == nil {
				err = s.stir(random, 100)
			}
			return err
		})
	}
	for range 3 {
		before := must(s.admin.Status(t.Context(), messages.StatusQuery{})).Position
		if trimmed := must(s.admin.Trim(t.Context(), messages.Trim{})); trimmed.Position < before {
			t.Errorf("after a trim at position %d, history starts at %d", before, trimmed.Position)
		}
	}
	stop()
	s.check(load.Wait())
	if found := must(store.Connect(s.admin, "main").Verify(t.Context())); len(found.Problems) > 0 {
		t.Fatalf("found %+v", found)
	}
	s.wantWhole()
}

func TestATrimWaitsForABackupAndAStopEndsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t, actors.Config{})
	s.post("g", "first")
	must(s.admin.Extent(t.Context(), messages.StoreQuery{Hold: true}))
	waiting, giveUp := context.WithCancel(t.Context())
	var trim errgroup.Group
	trim.Go(func() error {
		_, err := s.admin.Trim(waiting, messages.Trim{})
		return err
	})
	for ticks := time.Tick(5 * time.Millisecond); s.resources().Snapshots < 3; <-ticks {
		must(s.admin.Extent(t.Context(), messages.StoreQuery{Hold: true}))
	}
	if _, err := s.admin.Trim(t.Context(), messages.Trim{}); !errors.Is(err, messages.Conflict) {
		t.Errorf("a second trim got %v", err)
	}
	if extent := must(s.admin.Extent(t.Context(), messages.StoreQuery{Hold: true})); extent.First != 1 {
		t.Errorf("under a backup, the journal was trimmed to %d", extent.First)
	}
	s.check(s.Stop())
	giveUp()
	if trim.Wait() == nil {
		t.Error("a trim that was cut off reported success")
	}
}
