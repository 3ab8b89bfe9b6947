package capacity

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/scenarios/internal/process"
)

var (
	profiles = flag.String("profiles", "", "a folder for the broker's CPU and heap profile of each phase")
	traces   = flag.Bool("traces", false, "with -profiles, also write the broker's execution trace of each phase")
)

// buildParley returns the parley command. For profiles, testdata/profiler.go is built into it.
func buildParley(b *testing.B) string {
	if *profiles == "" {
		return process.Binary(b)
	}
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	folder, err := filepath.Abs(*profiles)
	must(err)
	must(os.MkdirAll(folder, 0o700))
	b.Setenv("PARLEY_PROFILES", folder)
	b.Setenv("PARLEY_TRACES", strconv.FormatBool(*traces))
	source, err := process.Source()
	must(err)
	added := filepath.Join(source, "cmd", "parley", "profiler.go")
	profiler := filepath.Join(source, "scenarios", "capacity", "testdata", "profiler.go")
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {added: profiler}})
	must(err)
	overlayPath := filepath.Join(b.TempDir(), "overlay.json")
	must(os.WriteFile(overlayPath, overlay, 0o600))
	path := filepath.Join(folder, "parley")
	build := exec.Command("go", "build", "-buildvcs=false", "-overlay", overlayPath, "-o", path, "./cmd/parley")
	build.Dir = source
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("build parley: %v\n%s", err, output)
	}
	return path
}

// profile has the broker write the profiles of a phase, also if it has yet to start.
func (s *site) profile(phase string) (stop func()) {
	if *profiles == "" {
		return func() {}
	}
	name := s.name() + "-" + phase
	wanted := filepath.Join(*profiles, "wanted")
	done := filepath.Join(*profiles, name+".cpu")
	s.must(os.RemoveAll(done))
	s.must(os.WriteFile(wanted, []byte(name), 0o600))
	return func() {
		s.must(os.Remove(wanted))
		// A phase that is over before the broker looks leaves no profile.
		for giveUp := time.Now().Add(2 * time.Second); time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
			if _, err := os.Stat(done); err == nil {
				return
			}
		}
	}
}
