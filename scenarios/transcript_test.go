package scenarios_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/parley/parley/scenarios/internal/rig"
	"github.com/parley/parley/scenarios/internal/transcript"
)

var (
	updateTranscripts = flag.Bool("update", false, "rewrite the replies in the transcripts")
	allCaches         = flag.Bool("all-caches", false, "play each transcript with each size of cache, and not with one")
)

func TestMain(m *testing.M) {
	// Each broker allocates megabytes and little stays, so the default collects far too often.
	debug.SetGCPercent(400)
	m.Run()
}

func TestTranscripts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("transcripts/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for i, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			for size, cache := range rig.Caches {
				if *allCaches || size == i%len(rig.Caches) {
					playTranscript(t, path, cache, transcript.JSON)
					playTranscript(t, path, cache, transcript.Binary)
					playTranscript(t, path, cache, transcript.HTTP)
				}
			}
		})
	}
}

func playTranscript(t *testing.T, path string, cache rig.Cache, encoding transcript.Encoding) {
	t.Helper()
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, err := transcript.Play(ctx, t.TempDir(), string(want), cache, encoding)
	switch {
	case err != nil:
		t.Fatalf("%s, in %s, with a cache of %s: %v", path, encoding, cache.Name, err)
	case got == string(want):
	case *updateTranscripts && encoding == transcript.JSON:
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("if these replies, in %s, with a cache of %s, are right, run the test with -update:\n%s",
			encoding, cache.Name, diff.Diff(path, want, "replies", []byte(got)))
	}
}
