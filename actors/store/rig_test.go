package store_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	filecopy "github.com/otiai10/copy"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	journalStream, snapshotsA, snapshotsB = "PARLEY_JOURNAL_main", "PARLEY_SNAPSHOTS_A_main", "PARLEY_SNAPSHOTS_B_main"
	postsADay                             = 10
)

var quiet = slog.New(slog.DiscardHandler)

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

// site is a running broker, with a client for its service a.
type site struct {
	*actors.Broker
	dir   string
	admin *client.Admin
	a     *client.Client
}

func start(t *testing.T, config actors.Config) (*site, error) {
	t.Helper()
	config.Listen = "127.0.0.1:0"
	config.Logger = quiet
	broker, err := actors.Start(t.Context(), config)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { check(t, broker.Stop()) })
	conn := must(broker.Connect())
	return &site{broker, config.DataDir, client.NewAdmin(conn), client.New(conn, "a")}, nil
}

func newSite(t *testing.T, config actors.Config) *site {
	t.Helper()
	config.DataDir = filepath.Join(t.TempDir(), "data")
	s := must(start(t, config))
	catalog := messages.Catalog{Services: map[string]messages.Service{"a": {}}}
	must(s.admin.Apply(t.Context(), messages.Apply{Catalog: catalog}))
	return s
}

// noise is text that does not compress.
func noise(seed, bytes int) string {
	content := make([]byte, bytes/2)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(content)
	return hex.EncodeToString(content)
}

// live runs a broker through days of posts with a snapshot each, and a last day without one. After
// the catalog's position, each position is one post.
func live(t *testing.T, days, bodyBytes int) *site {
	t.Helper()
	clock := actors.NewManualClock(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	s := newSite(t, actors.Config{Clock: clock})
	for day := range days + 1 {
		for i := range postsADay {
			// Without an id there is no receipt, whose expiry would take a position.
			post := fmt.Appendf(nil, `{"ops":[{"op":"post","to":"a","body":%q}]}`, noise(day*postsADay+i, bodyBytes))
			must(s.a.Conn().RequestWithContext(t.Context(), s.a.Subjects().API(messages.VerbCommit, "a"), post))
		}
		if day < days {
			// The clock moves first, so that Snapshot leaves no trim to the background, where a stop would cut it off.
			clock.Advance(23 * time.Hour)
			check(t, s.Snapshot(t.Context()))
		}
	}
	return s
}

// waiting starts a broker, and counts its messages.
func waiting(t *testing.T, dir string) (int, error) {
	t.Helper()
	s, err := start(t, actors.Config{DataDir: dir})
	if err != nil {
		return 0, err
	}
	return must(s.admin.Status(t.Context(), messages.StatusQuery{})).Messages, s.Stop()
}

func wantWaiting(t *testing.T, dir string, want int) {
	t.Helper()
	if found, err := verify(t, dir); err != nil || len(found.Problems) > 0 {
		t.Fatalf("verify gave %+v, %v", found, err)
	}
	if got, err := waiting(t, dir); got != want || err != nil {
		t.Fatalf("%d messages wait (%v); want %d", got, err, want)
	}
}

func verify(t *testing.T, path string) (store.Findings, error) {
	t.Helper()
	s, err := store.Open(t.Context(), path)
	if err != nil {
		return store.Findings{}, err
	}
	found, err := s.Verify(t.Context())
	return found, errors.Join(err, s.Close())
}

func restore(t *testing.T, file, dir string) error {
	t.Helper()
	backup, err := store.Open(t.Context(), file)
	if err != nil {
		return err
	}
	_, err = backup.Restore(t.Context(), dir)
	return errors.Join(err, backup.Close())
}

func (s *site) backup(t *testing.T, withHistory bool) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "backup")
	must(store.Connect(s.admin, "main").Backup(t.Context(), file, withHistory))
	return file
}

func clone(t *testing.T, dir string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "data")
	check(t, filecopy.Copy(dir, to))
	return to
}

func edit(path string, change func([]byte) []byte) error {
	return os.WriteFile(path, change(must(os.ReadFile(filepath.Clean(path)))), 0o600)
}

func blocksFolder(dir, stream string) string {
	return filepath.Join(dir, "journal", "jetstream", "$G", "streams", stream, "msgs")
}

func wantPrivate(t *testing.T, root string) {
	t.Helper()
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}
