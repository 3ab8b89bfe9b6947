package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/parley/parley/persistence"
)

var partialName = regexp.MustCompile(`\.partial-\d+$`)

// backupFile is a backup that is being written. Where the system allows, it has no name until it is
// whole, so nothing is left however the process ends.
type backupFile struct {
	*os.File
	// partial locks the file if it had to be given a name.
	partial *flock.Flock
}

func createBackupFile(path string) (*backupFile, error) {
	folder := filepath.Dir(path)
	removeAbandonedBackups(folder)
	if file, err := createUnnamed(path); err == nil {
		return &backupFile{File: file}, nil
	}
	file, err := os.CreateTemp(folder, filepath.Base(path)+".partial-*")
	if err != nil {
		return nil, err
	}
	made := &backupFile{File: file, partial: flock.New(file.Name(), flock.SetFlag(os.O_RDWR))}
	if locksPartials {
		_, _ = made.partial.TryLock() // Where locks fail, no other backup can take this for abandoned.
	}
	return made, nil
}

// removeAbandonedBackups removes what backups that were killed have left in a folder.
func removeAbandonedBackups(folder string) {
	entries, _ := os.ReadDir(folder) // A folder may be writable and not readable.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if !entry.Type().IsRegular() || !partialName.MatchString(path) || !persistence.IsCutBackup(path) {
			continue
		}
		lock := flock.New(path, flock.SetFlag(os.O_RDWR))
		if free, _ := lock.TryLock(); free {
			_ = errors.Join(lock.Unlock(), os.Remove(path)) // The next backup tries again.
		}
	}
}

// publish gives the whole file its name, durably.
func (f *backupFile) publish(path string) error {
	if err := f.Sync(); err != nil {
		return err
	}
	var err error
	if f.partial == nil {
		err = nameUnnamed(f.File, path)
	} else {
		err = f.rename(path)
	}
	if errors.Is(err, fs.ErrExist) {
		return alreadyThere(path)
	}
	return errors.Join(err, persistence.SyncFolder(filepath.Dir(path)))
}

func (f *backupFile) rename(path string) error {
	if err := f.Close(); err != nil {
		return err
	}
	if exists(path) {
		return fs.ErrExist
	}
	return os.Rename(f.Name(), path)
}

// discard removes the file, unless it has been published.
func (f *backupFile) discard() {
	_ = f.Close() // It has been synced, or is not wanted.
	if f.partial != nil {
		_ = errors.Join(f.partial.Unlock(), os.Remove(f.Name())) // A published one is not there.
	}
}

// locksPartials is false where a lock would bar the writer too. There an open file cannot be removed.
const locksPartials = runtime.GOOS != "windows"
