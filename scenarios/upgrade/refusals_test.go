package upgrade

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

var needsNewer = fmt.Sprint("a newer Parley is needed to read format ", currentFormat)

// wantRefusal runs a released command, given as its words, that must ask for a newer build.
func wantRefusal(parley commandLine, command string, paths ...string) {
	parley.t.Helper()
	stdout, stderr, status := parley.try(append(strings.Fields(command), paths...)...)
	if status != 1 || stdout != "" || !strings.Contains(stderr, needsNewer) {
		parley.t.Errorf("%s %q exits with %d; want 1 and %q, but it says:\n%s%s",
			command, paths, status, needsNewer, stdout, stderr)
	}
}

// upgradedBroker is this build on a directory that the release began.
func upgradedBroker(t *testing.T, released build) *process.Server {
	t.Helper()
	server := process.ServeWith(t, process.Config{Binary: released.binary})
	server.Apply(`{"services":{"orders":{}}}`)
	released.at(t, server.URL()).run("post", "orders", "before", "--group", "g")
	server.SetBinary(process.Binary(t))
	server.Restart()
	released.at(t, server.URL()).run("post", "orders", "after", "--group", "g")
	return server
}

// The commands that read stored bytes are the only released ones that a newer broker cannot serve.
func TestReleasedCommandsThatReadTheJournalAskForANewerBuild(t *testing.T) {
	forEachOlderFormat(t, func(t *testing.T, released build) {
		parley := released.at(t, upgradedBroker(t, released).URL())
		for _, command := range []string{
			"verify", "log", "trace d1", "show orders g", "why orders g --at 2", "diff 1", "export orders g",
			"state get k --global", "state history k --global", "fork --listen 127.0.0.1:0",
		} {
			wantRefusal(parley, command)
		}
		backups := t.TempDir()
		wantRefusal(parley, "backup", filepath.Join(backups, "whole.parley"))
		wantRefusal(parley, "backup --no-history", filepath.Join(backups, "short.parley"))
		wantUnchanged(t, backups, nil)
	})
}

func TestAClientAsksForTheReleasedBrokerToBeUpgraded(t *testing.T) {
	forEachRelease(t, func(t *testing.T, released build) {
		server := process.ServeWith(t, process.Config{Binary: released.binary})
		server.Apply(`{"services":{"orders":{}}}`)
		orders := client.New(server.Connect(), "orders")
		post := messages.Request{Commit: &messages.Commit{Ops: []messages.Op{{Kind: messages.OpPost, To: "orders"}}}}
		_, alone := orders.Commit(patient(t), *post.Commit)
		_, together := orders.Batch(patient(t), []messages.Request{post, post})
		_, waiting := orders.Receive(patient(t), messages.Receive{Wait: messages.MaxWait})
		for _, err := range []error{alone, together, waiting} {
			if !errors.Is(err, client.ErrOldBroker) || errors.Is(err, client.ErrOutcomeUnknown) {
				t.Errorf("got %v; want %v", err, client.ErrOldBroker)
			}
		}
		wire{t, server.Connect()}.awaitStatus("no change", func(status messages.Status) bool {
			return status.RememberedIDs == 0
		})
	})
}

func TestReleaseRefusesNewerDataAndChangesNothing(t *testing.T) {
	forEachOlderFormat(t, func(t *testing.T, released build) {
		server := upgradedBroker(t, released)
		parley := released.at(t, offline)
		backups := t.TempDir()
		backup := filepath.Join(backups, "newer.parley")
		thisBuild(t).at(t, server.URL()).run("backup", backup)
		before := checksums(t, backups)
		wantRefusal(parley, "verify --data", backup)
		wantRefusal(parley, "restore --data", filepath.Join(backups, "restored"), backup)
		wantUnchanged(t, backups, before)

		for _, end := range []func(){server.Stop, server.Kill} {
			end()
			stored := checksums(t, server.DataDir())
			for _, command := range []string{"serve --listen 127.0.0.1:0", "verify", "repair", "log"} {
				wantRefusal(parley, command+" --data", server.DataDir())
			}
			wantRefusal(parley, "backup --data", server.DataDir(), filepath.Join(backups, "copy.parley"))
			wantUnchanged(t, server.DataDir(), stored)
			wantUnchanged(t, backups, before)
			server.Start()
			parley := released.at(t, server.URL())
			wantText(t, parley.run("receive", "orders", "--max", "2", "--keep"), "before", "after")
		}
	})
}

// checksums leaves out JetStream's indexes, which it rebuilds after a kill before Parley reads anything.
func checksums(t *testing.T, dir string) (files []string) {
	t.Helper()
	root := os.DirFS(dir)
	must(t, fs.WalkDir(root, ".", func(path string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() || file.Name() == "index.db" {
			return err
		}
		content, err := fs.ReadFile(root, path)
		files = append(files, fmt.Sprintf("%s %x", path, sha256.Sum256(content)))
		return err
	}))
	return files
}

func wantUnchanged(t *testing.T, dir string, before []string) {
	t.Helper()
	if diff := cmp.Diff(before, checksums(t, dir)); diff != "" {
		t.Errorf("the release has changed files (-before +after):\n%s", diff)
	}
}
