package embedded

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/parley/parley/persistence"
)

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

// makeFolder makes a private folder in one that exists, unless it is there.
func makeFolder(path string) error {
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return persistence.SyncFolder(filepath.Dir(path))
}

// writeDurably replaces a file in one step.
func writeDurably(path string, content []byte) error {
	temp := path + tempSuffix
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(temp))
	}
	return errors.Join(os.Rename(temp, path), persistence.SyncFolder(filepath.Dir(path)))
}

const tempSuffix = ".new"

// syncUpTo syncs a folder, and those above it up to and with top.
func syncUpTo(folder, top string) error {
	err := persistence.SyncFolder(folder)
	if err != nil || folder == top {
		return err
	}
	return syncUpTo(filepath.Dir(folder), top)
}

// syncParents makes the way to a path durable. It passes over folders that the user may not read,
// and those on file systems that take no writes: neither kind has just been made for the path.
func syncParents(path string) error {
	parent := filepath.Dir(path)
	if parent == path {
		return nil
	}
	err := persistence.SyncFolder(parent)
	beyondReach := errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) ||
		errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS)
	if err != nil && !beyondReach {
		return err
	}
	return syncParents(parent)
}

// folderSyncer syncs the folders of a store whose names have changed. JetStream syncs what it writes
// into a new stream or block, but not the folders that lead there.
type folderSyncer struct {
	root   string
	synced map[string]syncedFolder
}

type syncedFolder struct {
	modified time.Time
	// settled tells that any later change gets another time, however coarse the file system's clock is.
	settled  bool
	children []string
}

func (s *folderSyncer) syncChanged(context.Context) error {
	seen := make(map[string]syncedFolder, len(s.synced))
	err := s.visit(s.root, seen)
	s.synced = seen
	return err
}

func (s *folderSyncer) visit(path string, seen map[string]syncedFolder) error {
	const coarsestTick = time.Second
	info, err := os.Stat(path)
	if err != nil {
		return ignoreAbsence(err)
	}
	folder := s.synced[path]
	if !folder.settled || !folder.modified.Equal(info.ModTime()) {
		folder = syncedFolder{modified: info.ModTime(), settled: time.Since(info.ModTime()).Abs() > coarsestTick}
		entries, err := os.ReadDir(path)
		if err == nil {
			err = persistence.SyncFolder(path)
		}
		if err != nil {
			return ignoreAbsence(err)
		}
		for _, entry := range entries {
			if entry.IsDir() {
				folder.children = append(folder.children, filepath.Join(path, entry.Name()))
			}
		}
	}
	seen[path] = folder
	for _, child := range folder.children {
		err = errors.Join(err, s.visit(child, seen))
	}
	return err
}
