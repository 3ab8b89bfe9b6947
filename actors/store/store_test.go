package store_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dir string, clock actors.Clock) (*actors.Broker, error) {
	t.Helper()
	broker, err := actors.Start(t.Context(), actors.Config{DataDir: dir, Listen: "127.0.0.1:0", Clock: clock, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		t.Cleanup(func() { check(t, broker.Stop()) })
	}
	return broker, err
}

// live runs a broker through days of twenty posts and a snapshot each, and a last day without one.
func live(t *testing.T, days int) (dir string, broker *actors.Broker, admin *client.Admin) {
	t.Helper()
	clock, dir := actors.NewManualClock(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)), t.TempDir()
	broker = must(start(t, dir, clock))
	conn := must(broker.Connect())
	admin = client.NewAdmin(conn)
	must(admin.Apply(t.Context(), messages.Apply{Catalog: messages.Catalog{Services: map[string]messages.Service{"a": {}}}}))
	a := client.New(conn, "a")
	for day := range days + 1 {
		for i := range 20 {
			must(a.Do(t.Context(), func(ops *client.Ops) { ops.Post("a", client.Text("", fmt.Sprintf("day %d post %d;", day, i))) }))
		}
		if day < days {
			check(t, broker.Snapshot(t.Context()))
			clock.Advance(23 * time.Hour)
		}
	}
	return dir, broker, admin
}

func waiting(t *testing.T, dir string) int {
	t.Helper()
	broker := must(start(t, dir, nil))
	check(t, broker.Verify(t.Context()))
	return must(client.NewAdmin(must(broker.Connect())).Status(t.Context(), messages.StatusQuery{})).Messages
}

func TestABackupOfATrimmedBrokerRestoresAllItsState(t *testing.T) {
	t.Parallel()
	_, _, admin := live(t, 12)
	running := store.Connect(admin, "main")
	if found := must(running.Verify(t.Context())); len(found.Problems) > 0 || found.OldestPosition == 0 || found.Snapshots < 8 {
		t.Fatalf("found %+v; want a week of history and no problem", found)
	}
	for _, withHistory := range []bool{true, false} {
		file, restored := filepath.Join(t.TempDir(), "backup"), t.TempDir()
		must(running.Backup(t.Context(), file, withHistory))
		backup := must(store.Open(t.Context(), file))
		must(backup.Restore(t.Context(), restored))
		if _, err := backup.Restore(t.Context(), restored); !errors.Is(err, persistence.ErrExists) {
			t.Errorf("a second restore gave %v", err)
		}
		check(t, backup.Close())
		if got := waiting(t, restored); got != 13*20 {
			t.Errorf("%d messages were restored; want %d", got, 13*20)
		}
	}
}

func TestRepairKeepsAllUpToTheDamage(t *testing.T) {
	t.Parallel()
	for flipped, kept := range map[string]int{"day 2 post 5;": 45, "day 1 post 5;": 60} {
		dir, broker, _ := live(t, 2)
		check(t, broker.Stop())
		block := filepath.Join(dir, "journal", "jetstream", "$G", "streams", "PARLEY_JOURNAL_main", "msgs", "1.blk")
		check(t, os.WriteFile(block, []byte(strings.Replace(string(must(os.ReadFile(block))), flipped, strings.ToUpper(flipped), 1)), 0o600))
		if kept < 60 {
			if _, err := start(t, dir, nil); !errors.As(err, new(*persistence.DamageError)) {
				t.Fatalf("the start gave %v; want damage", err)
			}
		}
		repaired := must(store.Repair(t.Context(), dir, store.RepairOptions{}))
		t.Logf("%+v", repaired)
		if got := waiting(t, dir); got > kept || got < 40 || repaired.Copy == "" || (got < 60) != (repaired.Reached > repaired.Position) {
			t.Errorf("%d messages were kept after %+v; want %d", got, repaired, kept)
		}
	}
}
