package diskstore

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/actors/internal/core/table"
)

// Get implements [table.Reader].
func (s *Store) Get(key []byte) (value []byte, err error) {
	err = s.using(func() (err error) {
		if s.db != nil {
			value, err = get(s.db, key)
		}
		return err
	})
	return value, err
}

// Scan implements [table.Reader].
func (s *Store) Scan(from, to []byte, each func(key, value []byte) bool) error {
	return s.using(func() error {
		if s.db == nil {
			return nil
		}
		return s.scan(s.db, from, to, each)
	})
}

func get(from pebble.Reader, key []byte) ([]byte, error) {
	value, held, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	kept := bytes.Clone(value)
	return kept, held.Close()
}

func (s *Store) scan(reader pebble.Reader, from, to []byte, each func(key, value []byte) bool) (err error) {
	if bytes.Compare(from, to) >= 0 {
		return nil
	}
	rows, err := reader.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for found := rows.First(); found && s.alive.Err() == nil; found = rows.Next() {
		value, err := rows.ValueAndErr()
		if err != nil || !each(rows.Key(), value) {
			return err
		}
	}
	return nil
}

// Snapshot implements [table.Store]. While one is open, the rows that it shows keep their space.
func (s *Store) Snapshot() table.Snapshot {
	taken := &snapshot{store: s}
	// If the store has failed, so will the snapshot's reads.
	_ = s.using(func() error {
		if s.db != nil {
			taken.rows = s.takeSnapshot()
			s.snapshots.Store(taken, nil)
		}
		return nil
	})
	return taken
}

// takeSnapshot prefers Pebble's file-only snapshot, which keeps the present files. An ordinary snapshot reads the
// latest files, so its scans step over all that is written later, again and again. But while a file-only snapshot is
// open, compactions free no disk, so it is taken only if much is free.
func (s *Store) takeSnapshot() pebble.Reader {
	const timesTheStore, leastFreeBytes = 4, 1 << 30
	usage, err := s.files.GetDiskUsage(s.dir)
	if err != nil || usage.AvailBytes < leastFreeBytes+timesTheStore*s.db.Metrics().DiskSpaceUsage() {
		return s.db.NewSnapshot()
	}
	return s.db.NewEventuallyFileOnlySnapshot([]pebble.KeyRange{{Start: []byte{0}, End: lastKey}})
}

type snapshot struct {
	store *Store
	// rows is nil if nothing had been written.
	rows pebble.Reader
}

// reading runs read unless the snapshot is empty.
func (s *snapshot) reading(read func() error) error {
	return s.store.using(func() error {
		if s.rows == nil {
			return nil
		}
		_, open := s.store.snapshots.Load(s)
		if !open {
			return errClosed
		}
		return read()
	})
}

func (s *snapshot) Get(key []byte) (value []byte, err error) {
	err = s.reading(func() (err error) {
		value, err = get(s.rows, key)
		return err
	})
	return value, err
}

func (s *snapshot) Scan(from, to []byte, each func(key, value []byte) bool) error {
	return s.reading(func() error { return s.store.scan(s.rows, from, to, each) })
}

func (s *snapshot) Close() error {
	s.store.use.RLock()
	defer s.store.use.RUnlock()
	return s.release()
}

func (s *snapshot) release() error {
	_, open := s.store.snapshots.LoadAndDelete(s)
	if !open {
		return nil
	}
	return s.rows.Close()
}
