package cluster

import (
	"context"
	"flag"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
)

var (
	rounds = flag.Int("rounds", 0, "run every test, with at least this many faults in all")
	pace   = flag.Duration("pace", 50*time.Millisecond, "how long each client pauses between its commits")
)

func TestMain(m *testing.M) {
	process.Overlap()
	// The workers warn of every turn that a fault cuts off.
	slog.SetLogLoggerLevel(slog.LevelError)
	process.Main(m)
}

// long marks a test that runs only in CI, or with -rounds.
func long(t *testing.T) {
	t.Helper()
	if !isLong() {
		t.Skip("it runs with -rounds 1, or when CI is set")
	}
}

func isLong() bool { return *rounds != 0 || os.Getenv("CI") != "" }

// parley runs a command that must succeed.
func parley(t *testing.T, arguments ...string) {
	t.Helper()
	// An election on a busy machine outlasts the default timeout.
	run(t, process.Binary(t), append(arguments, "--timeout", load.Patience.String())...)
}

func run(t *testing.T, program string, arguments ...string) {
	t.Helper()
	output, err := exec.CommandContext(patient(t), program, arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, arguments, err, output)
	}
}

// refuses checks that serve fails with these flags, and says why.
func refuses(t *testing.T, want string, flags ...string) {
	t.Helper()
	// Building it must not use up the patience.
	binary := process.Binary(t)
	arguments := append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--http", "off"}, flags...)
	command := exec.CommandContext(patient(t), binary, arguments...)
	output, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() <= 0 || !strings.Contains(string(output), want) {
		t.Errorf("serve %q ends with %s; want a refusal with %q, but it says:\n%s",
			flags, command.ProcessState, want, output)
	}
}

func write(t *testing.T, content string) string {
	t.Helper()
	return writeAs(t, "file", content)
}

func writeAs(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), load.Patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
