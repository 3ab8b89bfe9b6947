package diskstore

import (
	"bytes"
	"time"
)

const (
	quietTime = time.Second
	// Deleted rows may keep one part in so many of the store's size, or minReclaimBytes if that is more.
	reclaimShare    = 5
	minReclaimBytes = 1 << 20
)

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
		if writes == before {
			// A compaction reports its failure as any other does, and is tried again here.
			_ = s.using(s.reclaim)
		}
	}
}

func (s *Store) reclaim() error {
	for range s.snapshots.Range {
		return nil // It may still show the rows.
	}
	metrics := s.db.Metrics()
	deletedBytes := metrics.Table.Garbage.PointDeletionsBytesEstimate
	if deletedBytes < max(minReclaimBytes, metrics.Table.Local.LiveSize/reclaimShare) {
		return nil
	}
	return s.db.Compact(s.alive, []byte{0}, bytes.Repeat([]byte{0xff}, 8), true)
}
