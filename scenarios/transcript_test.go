package scenarios_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/parley/parley/scenarios/internal/transcript"
)

var updateTranscripts = flag.Bool("update", false, "rewrite the replies in the transcripts")

func TestTranscripts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("transcripts/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			playTranscript(t, path)
		})
	}
}

func playTranscript(t *testing.T, path string) {
	t.Helper()
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	got, err := transcript.Play(ctx, t.TempDir(), string(want))
	switch {
	case err != nil:
		t.Fatalf("%s: %v", path, err)
	case got == string(want):
	case *updateTranscripts:
		if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("if these replies are right, run the test with -update:\n%s", diff.Diff(path, want, "replies", []byte(got)))
	}
}
