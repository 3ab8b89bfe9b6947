package diskstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/actors/internal/host/background"
)

const pollInterval = 5 * time.Millisecond

// Purge returns when no file holds anything of the rows that were deleted or replaced before the
// call. It works in place, and waits for snapshots to be closed. Reads and writes go on, but for a
// moment at its end.
func (s *Store) Purge(ctx context.Context) error {
	select {
	case s.purging <- struct{}{}:
		defer func() { <-s.purging }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if !s.isOpen() {
		return s.Err()
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	for _, step := range []func(context.Context) error{
		s.awaitSnapshots, s.compact, s.touchFilesWithLeftovers, s.compact, s.renewManifest,
	} {
		err := step(ctx)
		if err != nil && ctx.Err() != nil {
			return errors.Join(s.Err(), ctx.Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitSnapshots waits for those that are open now, since they keep the rows that they show.
func (s *Store) awaitSnapshots(ctx context.Context) error {
	var earlier []any
	for open := range s.snapshots.Range {
		earlier = append(earlier, open)
	}
	isOpen := func(snapshot any) bool {
		_, open := s.snapshots.Load(snapshot)
		return open
	}
	for ctx.Err() == nil && slices.ContainsFunc(earlier, isOpen) {
		background.Pause(ctx, pollInterval)
	}
	return ctx.Err()
}

// touchFilesWithLeftovers makes the next compaction rewrite the files that came to the lowest level
// with deletions in them, or with rows that were kept for a snapshot.
func (s *Store) touchFilesWithLeftovers(ctx context.Context) error {
	var levels [][]pebble.SSTableInfo
	err := s.using(func() (err error) {
		levels, err = s.db.SSTables(pebble.WithProperties())
		return err
	})
	if err != nil {
		return err
	}
	for _, file := range levels[len(levels)-1] {
		if file.Properties.NumDeletions+file.Properties.SnapshotPinnedKeys == 0 {
			continue
		}
		err := errors.Join(ctx.Err(), s.touch(file.Smallest.UserKey))
		if err != nil {
			return err
		}
	}
	return nil
}

// touch writes a row, or its absence, once more.
func (s *Store) touch(key []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	value, err := s.Get(key)
	if err != nil {
		return err
	}
	return s.write(func(yield func(key, value []byte) bool) { yield(key, value) })
}

// renewManifest replaces Pebble's list of files, which holds the first and last key of each file
// that there has been. Pebble starts a new list with the first write after it is opened.
func (s *Store) renewManifest(ctx context.Context) error {
	var manifests []string
	for reopened := false; !reopened; {
		background.Pause(ctx, pollInterval)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		manifests, reopened = s.reopenIfUnused()
	}
	err := s.touch(lastKey)
	if err != nil {
		return err
	}
	for _, path := range manifests {
		err := os.Remove(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return failure(err)
		}
	}
	return nil
}

// reopenIfUnused returns the manifests that there were. If it fails, so has the store.
func (s *Store) reopenIfUnused() (manifests []string, tried bool) {
	// To wait for the lock would hold up all readers behind a long scan.
	if !s.use.TryLock() {
		return nil, false
	}
	defer s.use.Unlock()
	if s.alive.Err() != nil || s.hasSnapshots() {
		return nil, false
	}
	err := s.closeDatabase()
	entries, listErr := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "MANIFEST-") {
			manifests = append(manifests, filepath.Join(s.dir, entry.Name()))
		}
	}
	err = errors.Join(err, listErr, s.openDatabase())
	if err != nil {
		s.end(err)
	}
	return manifests, true
}
