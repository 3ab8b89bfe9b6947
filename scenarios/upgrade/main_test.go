package upgrade

import (
	"context"
	"encoding/json"
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
)

// commitsBetween is how much of the load passes between two steps of a test.
const commitsBetween = 30

// trimming keeps a broker taking snapshots and trimming its history.
var trimming = []string{"--history-size", "16KiB"}

func TestMain(m *testing.M) {
	process.Overlap()
	// The workers warn of every turn that an upgrade cuts off.
	slog.SetLogLoggerLevel(slog.LevelError)
	process.Main(m)
}

// startLoad starts every kind of client, and returns when they are under way.
func startLoad(t *testing.T, connect func() *nats.Conn, streamReplicas int) *load.Load {
	const customers, workers, keyClients, pace = 2, 3, 2, 50 * time.Millisecond
	t.Helper()
	catalog := messages.Catalog{Services: load.Services}
	_, err := client.NewAdmin(connect()).Apply(patient(t), messages.Apply{Catalog: catalog})
	must(t, err)
	l := load.New(t, connect, pace)
	// They start on the release, which knows only JSON.
	l.Options = []client.Option{client.WithJSON()}
	l.WithoutWorker = true
	l.Lists(customers, streamReplicas)
	l.Orders(customers, workers)
	l.Keys(keyClients, 1)
	l.Await(commitsBetween)
	return l
}

// commandLine is a build's binary, pointed at a broker.
type commandLine struct {
	t           *testing.T
	binary, url string
}

// offline is a URL that leads nowhere, for commands on files.
const offline = "nats://127.0.0.1:0"

func (b build) at(t *testing.T, url string) commandLine { return commandLine{t, b.binary, url} }

// environment keeps a command from the broker and the contexts of whoever runs the tests.
func (c commandLine) environment() []string {
	return []string{
		"NATS_URL=" + c.url, "NATS_TIMEOUT=" + load.Patience.String(), "XDG_CONFIG_HOME=" + c.t.TempDir(),
		"PARLEY_HTTP=127.0.0.1:0", "TMPDIR=" + c.t.TempDir(), "GORACE=atexit_sleep_ms=0",
	}
}

func (c commandLine) try(arguments ...string) (stdout, stderr string, status int) {
	c.t.Helper()
	var output, errorOutput strings.Builder
	command := exec.CommandContext(patient(c.t), c.binary, arguments...)
	command.Env = c.environment()
	command.Stdout = &output
	command.Stderr = &errorOutput
	if err := command.Run(); command.ProcessState == nil {
		c.t.Fatal(err)
	}
	return output.String(), errorOutput.String(), command.ProcessState.ExitCode()
}

// run returns the output of a command that must succeed.
func (c commandLine) run(arguments ...string) string {
	c.t.Helper()
	stdout, stderr, status := c.try(arguments...)
	if status != 0 {
		c.t.Fatalf("%s %q exits with %d:\n%s%s", c.binary, arguments, status, stdout, stderr)
	}
	return stdout
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value))
	return value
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
