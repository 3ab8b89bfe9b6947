package rebuild

import (
	"context"
	"slices"

	"github.com/parley/parley/persistence"
)

// History is what a journal holds at one moment.
type History struct {
	persistence.Extent
	// Snapshots are those that the records go on from, oldest first.
	Snapshots []*persistence.Snapshot
	// Broken names snapshots without a good manifest. One that is being written is among them.
	Broken []string
}

// Kept returns what a journal holds. A snapshot lies beyond its last record only after damage.
func Kept(ctx context.Context, reader *persistence.Reader) (h History, err error) {
	h.Snapshots, h.Broken, err = reader.Snapshots(ctx)
	if err != nil {
		return h, err
	}
	h.Extent, err = reader.Extent(ctx)
	if err != nil {
		return h, err
	}
	// Those before the first record are left from a trim. If all are, records have been lost.
	reachesRecords := func(s *persistence.Snapshot) bool { return s.Cursor.Sequence+1 >= h.First }
	first := slices.IndexFunc(h.Snapshots, reachesRecords)
	h.Snapshots = h.Snapshots[max(0, first):]
	// If two snapshots stand at the start, the older is left from a trim too, provided that two others remain.
	for len(h.Snapshots) > 2 && h.Snapshots[1].Cursor.Sequence < h.First {
		h.Snapshots = h.Snapshots[1:]
	}
	return h, nil
}

// Base returns the snapshot at which history starts, or nil if the journal has not been trimmed.
func (h History) Base() *persistence.Snapshot {
	if h.First <= 1 || len(h.Snapshots) == 0 {
		return nil
	}
	return h.Snapshots[0]
}

// Start returns the place in the chain at which history starts.
func (h History) Start() persistence.Cursor {
	if base := h.Base(); base != nil {
		return base.Cursor
	}
	return persistence.Cursor{}
}

// Latest returns the newest snapshot, or nil.
func (h History) Latest() *persistence.Snapshot {
	if len(h.Snapshots) == 0 {
		return nil
	}
	return h.Snapshots[len(h.Snapshots)-1]
}

// BytesAfter estimates the size of the records after one, as if all were alike.
func (h History) BytesAfter(sequence uint64) uint64 {
	count := h.Last + 1 - h.First
	later := min(h.Last-min(sequence, h.Last), count)
	return uint64(float64(h.Bytes) * float64(later) / float64(max(count, 1)))
}

// BytesToRebuild estimates what is read to rebuild the latest state from the newest snapshot.
func (h History) BytesToRebuild() uint64 {
	latest := h.Latest()
	if latest == nil {
		return h.Bytes
	}
	return latest.Bytes + h.BytesAfter(latest.Cursor.Sequence)
}
