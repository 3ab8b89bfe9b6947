package replay

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/index"
	"github.com/parley/parley/actors/internal/rebuild"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// view is the history as one question finds it. Only one goroutine may use it.
type view struct {
	*History
	kept rebuild.History
	// segments cover all records. The last is the tail, which no snapshot ends.
	segments []segment
	// secretsFrom is the first segment from which on the secrets are known.
	secretsFrom int
}

// segment is the records between two snapshots.
type segment struct {
	after persistence.Cursor
	last  uint64
	// snapshot ends it and holds its index.
	snapshot *persistence.Snapshot
}

// errEnough ends a reading that has found what it was for.
var errEnough = errors.New("enough has been read")

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (h *History) view(ctx context.Context) (*view, error) {
	kept, err := rebuild.Kept(ctx, h.reader)
	if err != nil {
		return nil, err
	}
	v, after := &view{History: h, kept: kept}, kept.Start()
	for _, snapshot := range kept.Snapshots {
		if last := snapshot.Cursor.Sequence; after.Sequence < last && last <= kept.Last {
			v.segments, after = append(v.segments, segment{after, last, snapshot}), snapshot.Cursor
		}
	}
	v.segments = append(v.segments, segment{after: after, last: kept.Last})
	v.secretsFrom = len(v.segments)
	return v, nil
}

func (v *view) oldest() Point {
	if base := v.kept.Base(); base != nil {
		return Point{uint64(base.Cursor.Position), base.Time}
	}
	return Point{}
}

// end returns a place near the end, and the point of the last entry.
func (v *view) end(ctx context.Context) (persistence.Cursor, Point, error) {
	tail := v.segments[len(v.segments)-1]
	stretches, err := v.stretches(ctx, tail)
	if err != nil {
		return persistence.Cursor{}, Point{}, err
	}
	cursor, point := tail.after, v.oldest()
	if len(v.segments) > 1 {
		point = Point{uint64(cursor.Position), v.segments[len(v.segments)-2].snapshot.Time}
	}
	for _, stretch := range stretches {
		if cursor = index.Start(stretch); stretch.LastPosition > stretch.AfterPosition {
			point = Point{stretch.LastPosition, events.Time(stretch.LastTime)}
		}
	}
	return cursor, point, nil
}

// segmentOf returns the index of the segment that holds a position, or of the nearest.
func (v *view) segmentOf(position uint64) int {
	before := slices.IndexFunc(v.segments, func(s segment) bool { return uint64(s.after.Position) >= position })
	if before < 0 {
		return len(v.segments) - 1
	}
	return max(0, before-1)
}

// stretches returns the index of a segment: the stored one or, failing that, one made by reading it.
func (v *view) stretches(ctx context.Context, s segment) ([]*events.Stretch, error) {
	stretches, err := v.storedIndex(ctx, s)
	if err == nil && stretches == nil {
		stretches, err = v.scanIndex(ctx, s)
	}
	if err == nil {
		v.secrets.note(s, stretches)
	}
	return stretches, err
}

// storedIndex returns nil unless the segment has a sound index that covers all of it.
func (v *view) storedIndex(ctx context.Context, s segment) (stretches []*events.Stretch, err error) {
	if s.snapshot == nil {
		return nil, nil
	}
	covered := s.after.Sequence
	err = v.reader.ReadSnapshot(ctx, s.snapshot, persistence.Index, func(stored [][]byte) error {
		for _, encoded := range stored {
			stretch := &events.Stretch{}
			if err := stretch.UnmarshalVT(encoded); err != nil {
				return persistence.ErrBadSnapshot
			}
			if stretch.AfterSequence == covered {
				stretches, covered = append(stretches, stretch), stretch.LastSequence
			}
		}
		return nil
	})
	if errors.Is(err, persistence.ErrBadSnapshot) || err == nil && covered != s.last {
		return nil, nil
	}
	return stretches, err
}

// scanIndex reads what it has not read of a segment before.
func (v *view) scanIndex(ctx context.Context, s segment) ([]*events.Stretch, error) {
	if err := v.indexing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer v.indexing.Release(1)
	tail := v.scanned[s.after.Sequence]
	if tail == nil {
		// A former tail has a stored index by now, or is read again.
		const keptIndexes = 4
		for len(v.scanned) >= keptIndexes {
			delete(v.scanned, slices.Min(slices.Collect(maps.Keys(v.scanned))))
		}
		tail = &index.Tail{End: s.after}
		v.scanned[s.after.Sequence] = tail
	}
	err := v.read(ctx, tail.End, s.last, func(record rebuild.Decoded) error {
		tail.Add(record.Entries, record.Bytes, record.End)
		return nil
	})
	tail.Seal()
	// Another question may have seen more records than this one.
	count, _ := slices.BinarySearchFunc(tail.Stretches, s.last, func(stretch *events.Stretch, last uint64) int {
		return cmp.Compare(stretch.AfterSequence, last)
	})
	return tail.Stretches[:count:count], err
}

// read passes on the records after a place, up to and with the one whose sequence is last.
func (h *History) read(ctx context.Context, after persistence.Cursor, last uint64, each func(rebuild.Decoded) error) error {
	return rebuild.Each(ctx, func(ctx context.Context, after persistence.Cursor, each func(persistence.Record) error) (persistence.Cursor, error) {
		return h.reader.ReadTo(ctx, after, last, each)
	}, after, each)
}

// firstAfter returns the first entry after a place, or nil.
func (v *view) firstAfter(ctx context.Context, after persistence.Cursor) (first *events.Entry, err error) {
	_, err = v.reader.ReadTo(ctx, after, v.kept.Last, func(record persistence.Record) error {
		if len(record.Entries) == 0 {
			return nil
		}
		first = &events.Entry{}
		return cmp.Or(first.UnmarshalVT(record.Entries[0]), errEnough)
	})
	return first, unlessEnough(err)
}
