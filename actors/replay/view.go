package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// view holds what one question has found out about the history. Only one goroutine may use it.
type view struct {
	*History
	kept rebuild.History
	// segments cover all records. The last is the tail, which no snapshot ends.
	segments []segment
	// secretsFrom is the first segment from which on the secrets are known.
	secretsFrom int
	// latest and nearEnd are set by the first call of [view.end].
	latest  *Point
	nearEnd persistence.Cursor
}

// segment is the records between two snapshots.
type segment struct {
	after persistence.Cursor
	last  uint64
	// snapshot ends it and holds its index.
	snapshot *persistence.Snapshot
}

// note returns what is known of its index without reading that, or nil.
func (s segment) note() *events.IndexNote {
	if s.snapshot == nil {
		return nil
	}
	return index.NoteOf(s.snapshot, s.after.Sequence)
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
	v := &view{History: h, kept: kept}
	after := kept.Start()
	for _, snapshot := range kept.Snapshots {
		if last := snapshot.Cursor.Sequence; after.Sequence < last && last <= kept.Last {
			v.segments = append(v.segments, segment{after, last, snapshot})
			after = snapshot.Cursor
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
	if v.latest != nil {
		return v.nearEnd, *v.latest, nil
	}
	last := len(v.segments) - 1
	cursor := v.segments[last].after
	point := v.startOf(last)
	err := v.eachStretch(ctx, v.segments[last], withoutTerms, func(stretch *events.Stretch) error {
		cursor = index.Start(stretch)
		if stretch.LastPosition > stretch.AfterPosition {
			point = Point{stretch.LastPosition, events.Time(stretch.LastTime)}
		}
		return nil
	})
	if err == nil {
		v.nearEnd = cursor
		v.latest = &point
	}
	return cursor, point, err
}

// startOf returns the point of the last entry before a segment.
func (v *view) startOf(segment int) Point {
	if segment == 0 {
		return v.oldest()
	}
	return Point{uint64(v.segments[segment].after.Position), v.segments[segment-1].snapshot.Time}
}

// segmentOf returns the index of the segment that holds a position, or of the nearest.
func (v *view) segmentOf(position uint64) int {
	before := slices.IndexFunc(v.segments, func(s segment) bool { return uint64(s.after.Position) >= position })
	if before < 0 {
		return len(v.segments) - 1
	}
	return max(0, before-1)
}

// read passes on the records after a place, up to and with the one whose sequence is last.
func (h *History) read(
	ctx context.Context, after persistence.Cursor, last uint64, each func(rebuild.Decoded) error,
) error {
	return rebuild.Each(ctx, rebuild.ReadingTo(h.reader, last), after, each)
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
