package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/scenarios/internal/load"
)

const serviceUser = 61234

func giveToService(t *testing.T, dir string) string {
	t.Helper()
	if err := os.Chown(dir, serviceUser, serviceUser); err != nil {
		t.Skipf("this needs root: %v", err)
	}
	eachFile(t, dir, func(path string, _ fs.FileInfo) error { return os.Chown(path, serviceUser, serviceUser) })
	return dir
}

// servicesBroker is in a folder that only root can enter, as under systemd's DynamicUser.
func servicesBroker(t *testing.T) string {
	t.Helper()
	private := t.TempDir()
	check(t, os.Chmod(private, 0o700))
	return giveToService(t, stoppedBroker(t, filepath.Join(private, "data"), 1<<10))
}

// checkOwners names each file that is not the service's.
func checkOwners(t *testing.T, dir string) (err error) {
	t.Helper()
	eachFile(t, dir, func(path string, info fs.FileInfo) error {
		if stat, _ := info.Sys().(*syscall.Stat_t); stat.Uid != serviceUser || stat.Gid != serviceUser {
			err = errors.Join(err, fmt.Errorf("%s belongs to %d:%d", path, stat.Uid, stat.Gid))
		}
		return nil
	})
	return err
}

func wantServices(t *testing.T, dir, after string) {
	t.Helper()
	if err := checkOwners(t, dir); err != nil {
		t.Errorf("after %s, %v", after, err)
	}
}

func TestRootsCommandsLeaveFilesThatTheServiceCanOpen(t *testing.T) {
	t.Parallel()
	dir, backup := servicesBroker(t), filepath.Join(t.TempDir(), "backup")
	for _, args := range [][]string{{"verify"}, {"backup", backup}, {"log"}, {"repair"}} {
		succeed(t, append(args, "--data", dir)...)
		wantServices(t, dir, args[0])
	}
	if _, err := run(t, "backup", backup, "--data", dir); err == nil {
		t.Error("a backup replaced another")
	}
	wantServices(t, dir, "a backup that failed")

	block := oldestBlock(dir, journalStream)
	check(t, os.Truncate(block, must(os.Stat(block)).Size()-20))
	succeed(t, "repair", "--data", dir)
	if len(must(filepath.Glob(filepath.Join(dir, "damaged-*")))) != 1 {
		t.Error("nothing was repaired")
	}
	wantServices(t, dir, "a repair of damage")

	for _, below := range []string{".", "new/data"} {
		folder := giveToService(t, t.TempDir())
		succeed(t, "restore", backup, "--data", filepath.Join(folder, below))
		wantServices(t, folder, "a restore into "+below)
	}
}

func TestRootsCommandsReturnFilesWhileTheyRun(t *testing.T) {
	t.Parallel()
	dir := servicesBroker(t)
	for _, args := range [][]string{{"console"}, {"serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"}} {
		// These are made again.
		check(t, os.Remove(filepath.Join(dir, "lock")))
		check(t, os.RemoveAll(filepath.Join(dir, "clients")))
		command := parley(t, t.TempDir(), append(args, "--data", dir)...)
		begin(t, command)
		load.Eventually(t, func(context.Context) error { return checkOwners(t, dir) })
		check(t, command.Process.Kill())
		_ = command.Wait() // It was killed.
	}
}

func TestRootsProgramReturnsOnlyParleysOwnFiles(t *testing.T) {
	t.Parallel()
	dir := servicesBroker(t)
	outside := filepath.Join(t.TempDir(), "root's")
	check(t, os.WriteFile(outside, nil, 0o600))
	strangers := []string{filepath.Join(dir, "journal", "hard"), filepath.Join(dir, "notes")}
	check(t, os.Link(outside, strangers[0]))
	check(t, os.WriteFile(strangers[1], nil, 0o600))
	check(t, os.Remove(filepath.Join(dir, "lock")))

	opened := must(store.Open(t.Context(), dir))
	late := filepath.Join(dir, "journal", "soft")
	check(t, os.Symlink(outside, late))
	check(t, opened.Close())
	for _, path := range append(strangers, late) {
		if stat, _ := must(os.Stat(path)).Sys().(*syscall.Stat_t); stat.Uid != 0 {
			t.Errorf("%s was given away", path)
		}
		check(t, os.Remove(path))
	}
	wantServices(t, dir, "store.Open")
}

func TestRootFollowsNoLinkOfTheDirectorysOwner(t *testing.T) {
	t.Parallel()
	dir, outside := servicesBroker(t), t.TempDir()
	check(t, os.Remove(filepath.Join(dir, "lock")))
	for _, name := range []string{"lock", "layout.json.new", filepath.Join(journalBlocks, "index.db.tmp")} {
		link := filepath.Join(dir, name)
		check(t, os.Symlink(filepath.Join(outside, "root's"), link))
		check(t, os.Lchown(link, serviceUser, serviceUser))
		if output, err := run(t, "verify", "--data", dir); err == nil || !strings.Contains(output, "symbolic link") {
			t.Errorf("a link at %s gave %v: %s", name, err, output)
		}
		wantEmpty(t, outside)
		check(t, os.RemoveAll(link))
	}
}

func TestARestoreIntoASharedFolderStaysRoots(t *testing.T) {
	t.Parallel()
	backup, shared := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	succeed(t, "backup", backup, "--data", servicesBroker(t))
	// Any user can leave such a file in /tmp.
	check(t, os.WriteFile(filepath.Join(shared, "layout.json"), nil, 0o600))
	giveToService(t, filepath.Join(shared, "layout.json"))
	succeed(t, "restore", backup, "--data", filepath.Join(shared, "data"))
	for _, path := range []string{backup, filepath.Join(shared, "data", "journal")} {
		if stat, _ := must(os.Stat(path)).Sys().(*syscall.Stat_t); stat.Uid != 0 {
			t.Errorf("%s was given away", path)
		}
	}
}
