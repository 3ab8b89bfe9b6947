package diskstore

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// compactionPause is how long compactions rest after one found the disk full.
	compactionPause = 2 * time.Second
	// A compaction leaves journalBytes of the disk free, since the journal halts if it finds none even for a
	// moment. It checks the free space each time that it has written checkBytes.
	journalBytes, checkBytes = 4 << 20, 256 << 10
)

// stagedRows marks the files of a write.
const stagedRows vfs.DiskWriteCategory = "staged-rows"

// DiskFull reports whether an error is for lack of disk, which does not damage a store.
func DiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// fileSystem is the disk as Pebble sees it. Files are private, and compactions can be paused or
// given up.
type fileSystem struct {
	vfs.FS
	closing      atomic.Bool
	durable      bool
	writtenBytes atomic.Int64
	pausedUntil  atomic.Pointer[time.Time]
	// stagedBytes is the size of the files of a write under way, which Pebble does not know of yet.
	stagedBytes atomic.Int64
}

func newFileSystem(durable bool) *fileSystem {
	files := &fileSystem{FS: vfs.Default, durable: durable}
	files.pausedUntil.Store(&time.Time{})
	return files
}

func (f *fileSystem) pauseCompactions() { f.pausedUntil.Store(new(time.Now().Add(compactionPause))) }

func (f *fileSystem) shortOfDisk() bool { return time.Now().Before(*f.pausedUntil.Load()) }

func (f *fileSystem) MkdirAll(dir string, _ os.FileMode) error { return f.FS.MkdirAll(dir, 0o700) }

func (f *fileSystem) Lock(name string) (io.Closer, error) {
	lock, err := f.FS.Lock(name)
	if err != nil {
		return nil, err
	}
	return lock, makePrivate(name, lock)
}

func (f *fileSystem) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	// Only compactions make files of this kind.
	compacted := filepath.Ext(name) == ".sst"
	for compacted && f.shortOfDisk() && !f.closing.Load() {
		time.Sleep(pollInterval)
	}
	created, err := f.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	err = makePrivate(name, created)
	if err != nil {
		return nil, err
	}
	watched := &file{File: created, system: f, compacted: compacted, name: name}
	if compacted || category == stagedRows {
		return newBufferedFile(watched), nil
	}
	return watched, nil
}

// makePrivate closes the file if it fails.
func makePrivate(name string, open io.Closer) error {
	err := os.Chmod(name, 0o600)
	if err != nil {
		return errors.Join(err, open.Close())
	}
	return nil
}

func (f *fileSystem) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &file{File: dir, system: f}, nil
}

type file struct {
	vfs.File
	system    *fileSystem
	compacted bool
	name      string
	// unchecked is how much has been written since the last check of the free space.
	unchecked int
}

// leavesRoom reports whether the disk can spare so many more bytes.
func (f *file) leavesRoom(bytes int) bool {
	f.unchecked += bytes
	if f.unchecked < checkBytes {
		return true
	}
	f.unchecked = 0
	usage, err := f.system.GetDiskUsage(filepath.Dir(f.name))
	return err != nil || usage.AvailBytes >= uint64(journalBytes+bytes)
}

func (f *file) Write(data []byte) (int, error) {
	if f.compacted && f.system.closing.Load() {
		return 0, errClosed
	}
	if f.compacted && !f.leavesRoom(len(data)) {
		return 0, syscall.ENOSPC
	}
	// A request passes through a dozen goroutines, and each would otherwise wait out a time slice.
	runtime.Gosched()
	n, err := f.File.Write(data)
	f.system.writtenBytes.Add(int64(n))
	if filepath.Ext(f.name) == ".dbtmp" {
		f.system.stagedBytes.Add(int64(n))
	}
	return n, err
}

func (f *file) Sync() error {
	if !f.system.durable {
		return nil
	}
	return f.File.Sync()
}

func (f *file) SyncData() error {
	if !f.system.durable {
		return nil
	}
	return f.File.SyncData()
}

func (f *file) SyncTo(length int64) (fullSync bool, err error) {
	if !f.system.durable {
		return false, nil
	}
	return f.File.SyncTo(length)
}
