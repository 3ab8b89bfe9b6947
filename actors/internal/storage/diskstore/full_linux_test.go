package diskstore

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

const diskBytes = 1 << 20

// Each page more lets an opening and the write after it come one file further.
func TestOnAFullDiskAStoreSaysSoAndKeepsItsRows(t *testing.T) {
	for _, oldRows := range []int{0, 10} {
		for sparePages := range 8 {
			t.Run(fmt.Sprintf("%d rows and %d pages", oldRows, sparePages), func(t *testing.T) {
				disk := mountDisk(t)
				dir := filepath.Join(disk, "state")
				if oldRows > 0 {
					check(t, writeOnce(dir, 0, oldRows))
				}
				ballast := fillDisk(t, disk, sparePages)
				err := writeOnce(dir, oldRows, oldRows+1)
				if err != nil && !DiskFull(err) || err == nil && sparePages == 0 {
					t.Errorf("got %v", err)
				}

				check(t, os.Remove(ballast))
				check(t, writeOnce(dir, oldRows, oldRows+1))
				rows, err := contents(open(t, dir))
				check(t, err)
				if len(rows) != oldRows+1 {
					t.Errorf("there are %d rows; want %d", len(rows), oldRows+1)
				}
			})
		}
	}
}

// writeOnce opens a store, writes some rows and closes it.
func writeOnce(dir string, from, to int) error {
	s, err := Open(dir, minCacheBytes)
	if err != nil {
		return err
	}
	return errors.Join(s.Write(run(1, from, to, 10)), s.Close())
}

func mountDisk(t *testing.T) (path string) {
	path = t.TempDir()
	if err := syscall.Mount("tmpfs", path, "tmpfs", 0, fmt.Sprint("size=", diskBytes)); err != nil {
		t.Skipf("this needs the right to mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
	return path
}

// fillDisk returns the file that takes all of a disk but some pages.
func fillDisk(t *testing.T, disk string, sparePages int) (ballast string) {
	ballast = filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, diskBytes+1), 0o600); !DiskFull(err) {
		t.Fatalf("filling the disk gives %v", err)
	}
	written, err := os.Stat(ballast)
	check(t, err)
	check(t, os.Truncate(ballast, written.Size()-int64(sparePages*os.Getpagesize())))
	return ballast
}
