package storage

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
)

var (
	madeName = regexp.MustCompile(`(?:mkdirat|openat)\([^,]*, "([^"]+)", (?:0700|\S*O_CREAT)`)
	movedTo  = regexp.MustCompile(`(?:renameat2?|linkat)\(.*, "([^"]+)"`)
	synced   = regexp.MustCompile(`fsync\(\d+<([^>]+)>`)
)

// traced has a command note the names that it makes, and what it syncs.
func traced(t *testing.T, args ...string) (_ *exec.Cmd, trace string) {
	t.Helper()
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("this needs strace: %v", err)
	}
	trace = filepath.Join(t.TempDir(), "trace")
	command := parley(t, t.TempDir(), args...)
	command.Path = must(exec.LookPath("strace"))
	// With -D the process that is started becomes the command.
	command.Args = append([]string{
		"strace", "-D", "-f", "-y", "-o", trace, "-e", "trace=/^(mkdirat|openat|renameat2?|linkat|fsync)$",
	}, command.Args...)
	return command, trace
}

// wantDurable checks that each name on the way to a file was synced in its folder after it was made.
func wantDurable(t *testing.T, trace, root, file string) {
	t.Helper()
	state := map[string]string{}
	for line := range strings.Lines(string(must(os.ReadFile(trace)))) {
		// Opening a file again makes no name.
		if found := madeName.FindStringSubmatch(line); found != nil && state[found[1]] == "" {
			state[found[1]] = "made"
		} else if found := movedTo.FindStringSubmatch(line); found != nil {
			state[found[1]] = "made"
		} else if found := synced.FindStringSubmatch(line); found != nil {
			for name := range state {
				if filepath.Dir(name) == found[1] {
					state[name] = "synced"
				}
			}
		}
	}
	for name := file; name != root; name = filepath.Dir(name) {
		if state[name] != "synced" {
			t.Errorf("the name %s is %q, not synced", name, state[name])
		}
	}
}

const journalBlocks = "journal/jetstream/$G/streams/PARLEY_JOURNAL_main/msgs"

func TestTheNamesThatACommitRestsOnAreSyncedBeforeItsAnswer(t *testing.T) {
	t.Parallel()
	root := must(filepath.EvalSymlinks(t.TempDir()))
	dir := filepath.Join(root, "var", "lib", "data")
	command, trace := traced(t, "serve", "--data", dir, "--listen", "127.0.0.1:0", "--http", "off")
	first := must(begin(t, command).ReadString('\n'))
	conn := must(nats.Connect(regexp.MustCompile(`nats://[0-9.:]+`).FindString(first)))
	defer conn.Close()
	u := newUser(t, conn)
	second := filepath.Join(dir, journalBlocks, "2.blk")
	for _, err := os.Stat(second); err != nil; _, err = os.Stat(second) {
		u.post(noise(512 << 10))
	}
	// The trace is written call by call, so it holds all that came before the answer.
	wantDurable(t, trace, root, second)
	wantDurable(t, trace, root, filepath.Join(dir, "layout.json"))
	wantDurable(t, trace, root, filepath.Join(dir, "clients"))
	check(t, command.Process.Signal(syscall.SIGTERM))
	check(t, command.Wait())
}

func TestTheNamesOfABackupAndOfARestoreAreSynced(t *testing.T) {
	t.Parallel()
	root := must(filepath.EvalSymlinks(t.TempDir()))
	backup := filepath.Join(root, "backup")
	dir := filepath.Join(root, "new", "data")
	command, trace := traced(t, "backup", backup, "--data", stoppedBroker(t, t.TempDir(), 1))
	check(t, command.Run())
	wantDurable(t, trace, root, backup)
	command, trace = traced(t, "restore", backup, "--data", dir)
	check(t, command.Run())
	wantDurable(t, trace, root, oldestBlock(dir, journalStream))
	wantDurable(t, trace, root, filepath.Join(dir, "layout.json"))
}
