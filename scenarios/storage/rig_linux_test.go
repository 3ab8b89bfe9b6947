package storage

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
)

func TestMain(m *testing.M) {
	process.Overlap()
	// Under nohup the children would ignore the SIGHUP that tests send them. A caught signal is not inherited.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	process.Main(m)
}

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

// noise does not compress, so a file that holds it holds it as it is.
func noise(bytes int) []byte {
	content := make([]byte, bytes)
	_, _ = rand.Read(content)
	return content
}

// user is the client of a service, and an operator.
type user struct {
	*client.Client
	t       *testing.T
	service string
	admin   *client.Admin
}

func newUser(t *testing.T, conn *nats.Conn) user {
	t.Helper()
	return newUserOf(t, conn, "a")
}

func newUserOf(t *testing.T, conn *nats.Conn, service string) user {
	t.Helper()
	u := user{client.New(conn, service), t, service, client.NewAdmin(conn)}
	catalog := messages.Catalog{Services: map[string]messages.Service{service: {}}}
	load.Eventually(t, func(ctx context.Context) error {
		_, err := u.admin.Apply(ctx, messages.Apply{Catalog: catalog})
		return err
	})
	return u
}

func (u user) post(body []byte) {
	u.t.Helper()
	_, err := u.Do(u.t.Context(), func(ops *client.Ops) { ops.Post(u.service, client.Bytes("", body)) })
	check(u.t, err)
}

// consume deletes the next message. That comes again if a change of leader takes its lock.
func (u user) consume() {
	u.t.Helper()
	load.Eventually(u.t, func(context.Context) error {
		deliveries, err := u.Receive(u.t.Context(), messages.Receive{Wait: messages.Duration(load.Patience)})
		check(u.t, err)
		_, err = u.Commit(u.t.Context(), messages.Commit{Tx: deliveries[0].Tx})
		if !errors.Is(err, messages.LockLost) {
			check(u.t, err)
		}
		return err
	})
}

func (u user) status() (status *messages.Status) {
	u.t.Helper()
	load.Eventually(u.t, func(ctx context.Context) (err error) {
		status, err = u.admin.Status(ctx, messages.StatusQuery{Resources: true})
		return err
	})
	return status
}

const journalStream = "PARLEY_JOURNAL_main"

func oldestBlock(dir, stream string) string {
	return filepath.Join(dir, "journal/jetstream/$G/streams", stream, "msgs/1.blk")
}

// stoppedBroker returns a data directory with about so many bytes of waiting messages.
func stoppedBroker(t *testing.T, dir string, bytes int) string {
	t.Helper()
	broker := start(t, actors.Config{DataDir: dir})
	u := newUser(t, must(broker.Connect()))
	for ; bytes > 0; bytes -= bodyBytes {
		u.post(noise(min(bytes, bodyBytes)))
	}
	check(t, broker.Stop())
	return dir
}

func start(t *testing.T, config actors.Config) *actors.Broker {
	t.Helper()
	config.Listen = "127.0.0.1:0"
	config.Logger = quiet
	broker := must(actors.Start(t.Context(), config))
	t.Cleanup(func() { check(t, broker.Stop()) })
	return broker
}

// eachFile passes over what a running broker removes meanwhile.
func eachFile(t *testing.T, dir string, visit func(path string, info fs.FileInfo) error) {
	t.Helper()
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			err = visit(path, info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
}

func filesHolding(t *testing.T, dir string, wanted []byte) (paths []string) {
	t.Helper()
	eachFile(t, dir, func(path string, info fs.FileInfo) error {
		if !info.Mode().IsRegular() {
			return nil
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, wanted) {
			paths = append(paths, path)
		}
		return err
	})
	return paths
}

// parley returns a command that reaches no broker unless it is given one, with its own temporary folder.
func parley(t *testing.T, temporary string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), process.Binary(t), args...)
	command.Dir = t.TempDir()
	command.Env = []string{
		"TMPDIR=" + temporary, "XDG_CONFIG_HOME=" + command.Dir, "NATS_URL=nats://127.0.0.1:0",
		"GORACE=atexit_sleep_ms=0",
	}
	return command
}

// run returns all that a command prints.
func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	output, err := parley(t, t.TempDir(), args...).CombinedOutput()
	return string(output), err
}

func succeed(t *testing.T, args ...string) {
	t.Helper()
	if output, err := run(t, args...); err != nil {
		t.Fatalf("parley %v: %v\n%s", args, err, output)
	}
}

// begin starts a command, and returns its output once that has begun.
func begin(t *testing.T, command *exec.Cmd) *bufio.Reader {
	t.Helper()
	output := bufio.NewReader(must(command.StdoutPipe()))
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() }) // The test's context has killed it, if it still ran.
	_, err := output.Peek(1)
	check(t, err)
	return output
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
