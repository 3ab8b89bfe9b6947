package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/parley/parley/persistence"
)

// ErrLocked means that the data directory is in use.
var ErrLocked = errors.New("in use by another Parley broker: stop that one, or choose another directory")

// Directory is a data directory that the caller alone is using. The names lock,
// layout.json, journal, journal.mark and clients in it belong to this package.
type Directory struct {
	path string
	lock *flock.Flock
}

// Lock creates the data directory if need be, private to the user, and locks it
// until Unlock or the end of the process. If it is locked already, Lock returns
// [ErrLocked] at once. A directory that exists keeps its mode; what this package
// puts in it is private either way.
func Lock(dir string) (*Directory, error) {
	if dir == "" {
		return nil, errors.New("the path of the data directory is empty")
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the data directory: %w", err)
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("data directory %s is %w", path, ErrLocked)
	}
	return &Directory{path: path, lock: lock}, nil
}

// Path returns the absolute path of the directory, joined with elem.
func (d *Directory) Path(elem ...string) string {
	return filepath.Join(d.path, filepath.Join(elem...))
}

// Unlock frees the directory. Stop its servers first.
func (d *Directory) Unlock() error {
	if err := d.lock.Unlock(); err != nil {
		return fmt.Errorf("unlock the data directory: %w", err)
	}
	return nil
}

// SyncTree makes a file, or a folder with all that it holds, durable.
func SyncTree(root string) error {
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, persistence.SyncFolder(path))
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
	return errors.Join(err, persistence.SyncFolder(filepath.Dir(root)))
}
