package rerun

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

var silent = slog.New(slog.DiscardHandler)

func TestAForkHasTheStateOfItsPosition(t *testing.T) {
	ctx := t.Context()
	original := must(actors.Start(ctx, actors.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: silent}))
	defer func() { check(original.Stop()) }()
	conn := must(original.Connect())
	admin := client.NewAdmin(conn)
	must(admin.Apply(ctx, messages.Apply{Catalog: parleytest.Services("a")}))
	// A batch puts its three entries in one record.
	const post = `{"commit":{"ops":[{"op":"post","to":"a"}]}}`
	for range 2 {
		batch := fmt.Appendf(nil, `{"requests":[%s,%[1]s,%[1]s]}`, post)
		must(conn.RequestWithContext(ctx, messages.Subjects("main").API(messages.VerbBatch, "a"), batch))
		check(original.Snapshot(ctx))
	}
	before := must(original.Fingerprint(ctx))
	history := replay.New(original.Journal(), "main")
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	for _, position := range []uint64{0, 2, 4, 6, 7} {
		config := actors.ForkConfig{Position: position, Time: time.Now(), Logger: silent}
		fork := must(actors.Fork(ctx, store.Connect(admin, "main"), config))
		want := must(must(history.At(ctx, replay.AtPosition(position))).Fingerprint(ctx))
		forked := must(replay.New(fork.Journal(), "main").At(ctx, replay.AtPosition(position)))
		if got := must(forked.Fingerprint(ctx)); got != want {
			t.Errorf("the fork has %s, want %s", got, want)
		}
		check(fork.Verify(ctx))
		check(fork.Stop())
	}
	_, err := actors.Fork(ctx, store.Connect(admin, "main"), actors.ForkConfig{Position: 8})
	if !errors.Is(err, messages.NotFound) {
		t.Errorf("a position to come gave %v", err)
	}
	if left := must(os.ReadDir(scratch)); len(left) > 0 || must(original.Fingerprint(ctx)) != before {
		t.Errorf("the forks left %v behind, or changed the original", left)
	}
}

func TestLocksAndWaitsOfAForkGoByRealTime(t *testing.T) {
	ctx := t.Context()
	original := parleytest.Start(t, parleytest.Services("a"))
	original.Post("a", client.Content{})
	config := actors.ForkConfig{Position: 2, Time: original.Now(), Logger: silent}
	fork := must(actors.Fork(ctx, store.Connect(original.Admin(), "main"), config))
	defer func() { check(fork.Stop()) }()
	conn := must(fork.Connect())
	a := client.New(conn, "a")
	admin := client.NewAdmin(conn)
	const moment, day = messages.Duration(10 * time.Millisecond), messages.Duration(24 * time.Hour)

	must(a.Receive(ctx, messages.Receive{LockFor: moment}))
	for must(admin.Status(ctx, messages.StatusQuery{})).Position == 3 {
		if got := must(a.Receive(ctx, messages.Receive{Wait: moment})); len(got) > 0 {
			t.Fatalf("got %v before its retry delay", got)
		}
	}
	must(admin.AdvanceClock(ctx, messages.ClockAdvance{By: day}))
	held := must(a.Receive(ctx, messages.Receive{}))
	if len(held) != 1 || held[0].Messages[0].Attempt != 2 {
		t.Fatalf("after the lock lapsed, got %+v", held)
	}
	now := must(admin.AdvanceClock(ctx, messages.ClockAdvance{By: day})).Now
	if !now.Equal(original.Now().Add(48 * time.Hour)) {
		t.Errorf("the clock stands at %v", now)
	}
	must(a.Commit(ctx, messages.Commit{Tx: held[0].Tx}))
	_, err := admin.AdvanceClock(ctx, messages.ClockAdvance{By: messages.Never})
	if !errors.Is(err, messages.BadRequest) {
		t.Errorf("advancing without end gave %v", err)
	}
}

func TestAForksClockIsNeverBehindItsState(t *testing.T) {
	ctx := t.Context()
	original := parleytest.Start(t, parleytest.Services("a"))
	for _, start := range []time.Time{{}, original.Now().Add(-time.Hour)} {
		config := actors.ForkConfig{Position: 1, Time: start, Logger: silent}
		fork := must(actors.Fork(ctx, store.Connect(original.Admin(), "main"), config))
		admin := client.NewAdmin(must(fork.Connect()))
		now := must(admin.AdvanceClock(ctx, messages.ClockAdvance{By: messages.Duration(time.Minute)})).Now
		if want := original.Now().Add(time.Minute); !now.Equal(want) {
			t.Errorf("from %v the clock went to %v, want %v", start, now, want)
		}
		check(fork.Stop())
	}
}
