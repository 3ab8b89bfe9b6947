package storage

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"golang.org/x/sys/unix"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/tools"
)

func wantFailure(t *testing.T, text string, args ...string) {
	t.Helper()
	if output, err := run(t, args...); err == nil || !strings.Contains(output, text) {
		t.Errorf("parley %v gave %v, want a failure with %q:\n%s", args, err, text, output)
	}
}

func TestABackupGoesThroughPipes(t *testing.T) {
	t.Parallel()
	temporary, restored := t.TempDir(), filepath.Join(t.TempDir(), "data")
	command := parley(t, temporary, "backup", "-", "--data", stoppedBroker(t, t.TempDir(), 1<<10))
	backup := must(command.Output())
	wantEmpty(t, command.Dir)
	feed := func(input []byte, args ...string) (string, error) {
		command := parley(t, temporary, args...)
		command.Stdin = bytes.NewReader(input)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	for _, args := range [][]string{{"verify", "--data", "-"}, {"restore", "-", "--data", restored}} {
		if output, err := feed(backup[:len(backup)-1], args...); err == nil || !strings.Contains(output, "cut short") {
			t.Errorf("%s of a cut backup gave %v: %s", args[0], err, output)
		}
		if output, err := feed(backup, args...); err != nil || !strings.Contains(output, "at position 2") {
			t.Errorf("%s gave %v: %s", args[0], err, output)
		}
	}
	wantEmpty(t, temporary)
	wantFailure(t, "not a Parley backup", "restore", "-", "--data", restored)
	wantFailure(t, "--data needs a path", "restore", "backup", "--data", "-")
	wantFailure(t, "--data needs a path", "repair", "--data", "-")
	wantFailure(t, "--restore needs a path", "serve", "--restore", "-", "--listen", "127.0.0.1:0", "--http", "off")
}

func TestABackupIsNotWrittenToATerminal(t *testing.T) {
	t.Parallel()
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Skipf("this needs a terminal: %v", err)
	}
	defer func() { check(t, terminal.Close()) }()
	var complaint strings.Builder
	command := parley(t, t.TempDir(), "backup", "-")
	command.Stdout, command.Stderr = terminal, &complaint
	if err := command.Run(); err == nil || !strings.Contains(complaint.String(), "is a terminal") {
		t.Errorf("got %v: %s", err, &complaint)
	}
}

func TestABackupThatIsStoppedLeavesNothing(t *testing.T) {
	t.Parallel()
	broker := start(t, actors.Config{DataDir: t.TempDir()})
	conn := must(broker.Connect())
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		// This stands in for a broker that has one record, and is slow to send it.
		name := strings.ReplaceAll(signal.String(), " ", "-")
		reading := make(chan *nats.Msg, 8)
		subjects := messages.Subjects(name)
		must(conn.ChanSubscribe(subjects.Admin(messages.VerbStoreRecords), reading))
		must(conn.Subscribe(subjects.Admin(messages.VerbStoreExtent), func(asking *nats.Msg) {
			_ = asking.Respond(must(messages.Encode(messages.StoreExtent{First: 1, Last: 1}))) // It asks again.
		}))
		check(t, conn.Flush())
		command := parley(t, t.TempDir(), "backup", "monday", "--server", broker.URL(), "--broker", name)
		check(t, command.Start())
		<-reading
		check(t, command.Process.Signal(signal))
		exit, _ := errors.AsType[*exec.ExitError](command.Wait())
		if exit == nil || exit.Exited() == (signal == syscall.SIGKILL) {
			t.Errorf("on %s it ended with %v", signal, exit)
		}
		if signal != syscall.SIGKILL || hasUnnamedFiles(command.Dir) {
			wantEmpty(t, command.Dir)
		}
	}
}

func TestABackupRemovesThePartialOnesThatWereAbandoned(t *testing.T) {
	t.Parallel()
	dir, folder := stoppedBroker(t, t.TempDir(), 1<<10), t.TempDir()
	succeed(t, "backup", filepath.Join(folder, "whole.partial-1"), "--data", dir)
	cut := must(os.ReadFile(filepath.Join(folder, "whole.partial-1")))[:100]
	files := map[string][]byte{"killed.partial-2": cut, "running.partial-3": cut, "notes.partial-4": nil}
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	running := flock.New(filepath.Join(folder, "running.partial-3"))
	check(t, running.Lock())
	succeed(t, "backup", filepath.Join(folder, "new"), "--data", dir)
	check(t, running.Unlock())
	var names []string
	for _, entry := range must(os.ReadDir(folder)) {
		names = append(names, entry.Name())
	}
	if want := []string{"new", "notes.partial-4", "running.partial-3", "whole.partial-1"}; !slices.Equal(names, want) {
		t.Errorf("got %v, want %v", names, want)
	}
}

func TestAClosedPipeEndsACommandCleanly(t *testing.T) {
	t.Parallel()
	dir := stoppedBroker(t, t.TempDir(), 1<<10)
	for _, args := range [][]string{{"log", "--data", dir}, {"fork", "--data", dir}, {"demo"}} {
		reader, writer, err := os.Pipe()
		check(t, errors.Join(err, reader.Close()))
		temporary := t.TempDir()
		var complaint strings.Builder
		command := parley(t, temporary, args...)
		command.Stdout, command.Stderr = writer, &complaint
		if err := command.Run(); command.ProcessState.ExitCode() != 1 || complaint.Len() > 0 {
			t.Errorf("%s ended with %v: %s", args[0], err, &complaint)
		}
		check(t, writer.Close())
		wantEmpty(t, temporary)
	}
}

func TestAFullDiskIsNamedAndGetsItsRoomBack(t *testing.T) {
	t.Parallel()
	const storeBytes = 3 << 20
	disk := tools.MountDisk(t, t.TempDir(), 8)
	// A broker on so small a disk would refuse that much.
	dir := filepath.Join(disk, "data")
	check(t, os.CopyFS(dir, os.DirFS(stoppedBroker(t, t.TempDir(), storeBytes))))
	check(t, os.RemoveAll(filepath.Join(dir, "state")))
	backup := filepath.Join(t.TempDir(), "backup")
	succeed(t, "backup", backup, "--data", dir)
	block := oldestBlock(dir, journalStream)
	ballast := filepath.Join(disk, "ballast")
	restored := filepath.Join(disk, "restored")
	free := func() int {
		var usage syscall.Statfs_t
		check(t, syscall.Statfs(disk, &usage))
		return int(usage.Bavail) * int(usage.Bsize)
	}
	leave := func(room int) {
		check(t, os.RemoveAll(ballast))
		check(t, os.WriteFile(ballast, make([]byte, free()-room), 0o600))
	}
	for _, room := range []int{0, 8 << 10, storeBytes / 2} {
		leave(room)
		wantFailure(t, "the disk is full", "restore", backup, "--data", restored)
		wantFailure(t, "the disk is full", "backup", filepath.Join(disk, "backup"), "--data", dir)
		wantFailure(t, "the disk is full", "repair", "--data", dir)
		if free() < room-32<<10 {
			t.Errorf("%d of %d bytes are left", free(), room)
		}
	}
	// There is room for a repair's copy, and not for the store that it makes.
	check(t, os.Truncate(block, must(os.Stat(block)).Size()-20))
	leave(storeBytes * 3 / 2)
	wantFailure(t, "the disk is full", "repair", "--data", dir)
	succeed(t, "restore", backup, "--data", restored)
}

func hasUnnamedFiles(folder string) bool {
	descriptor, err := unix.Open(folder, unix.O_TMPFILE|unix.O_WRONLY, 0o600)
	return err == nil && unix.Close(descriptor) == nil
}
