package diskstore

import (
	"bytes"
	"context"
	"time"
)

const (
	quietTime = time.Second
	// Deleted rows may keep one part in so many of the store's size, or minReclaimBytes if that is more.
	reclaimShare    = 5
	minReclaimBytes = 1 << 20
)

// lastKey sorts after every row.
var lastKey = bytes.Repeat([]byte{0xff}, 8)

// reclaimWhenQuiet gives back the space of deleted rows. Pebble does so only as further writes push
// the deletions down to those rows.
func (s *Store) reclaimWhenQuiet() {
	ticker := time.NewTicker(quietTime)
	defer ticker.Stop()
	var writes uint64
	for {
		select {
		case <-s.alive.Done():
			return
		case <-ticker.C:
		}
		before := writes
		writes = s.writes.Load()
		if writes == before && !s.hasSnapshots() && s.holdsMuchDeleted() {
			// A compaction reports its failure as any other does, and is tried again here.
			_ = s.compact(s.alive)
		}
	}
}

func (s *Store) hasSnapshots() bool {
	for range s.snapshots.Range {
		return true
	}
	return false
}

func (s *Store) holdsMuchDeleted() (much bool) {
	_ = s.using(func() error {
		files := s.db.Metrics().Table
		much = files.Garbage.PointDeletionsBytesEstimate >= max(minReclaimBytes, files.Local.LiveSize/reclaimShare)
		return nil
	})
	return much
}

// compact moves all rows to the lowest level, a few files at a time.
func (s *Store) compact(ctx context.Context) error {
	return s.using(func() error { return s.db.Compact(ctx, []byte{0}, lastKey, true) })
}
