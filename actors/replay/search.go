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

// search holds what one question has found out about the history. Only one goroutine may use it.
type search struct {
	*History
	kept rebuild.History
	// segments cover all records. The last is the tail, which no snapshot ends.
	segments []segment
	// secretsFrom is the first segment from which on the secrets are known.
	secretsFrom int
	// latest and nearEnd are set by the first call of [search.end].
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

func (h *History) newSearch(ctx context.Context) (*search, error) {
	kept, err := rebuild.Kept(ctx, h.reader)
	if err != nil {
		return nil, err
	}
	sr := &search{History: h, kept: kept}
	after := kept.Start()
	for _, snapshot := range kept.Snapshots {
		if last := snapshot.Cursor.Sequence; after.Sequence < last && last <= kept.Last {
			sr.segments = append(sr.segments, segment{after, last, snapshot})
			after = snapshot.Cursor
		}
	}
	sr.segments = append(sr.segments, segment{after: after, last: kept.Last})
	sr.secretsFrom = len(sr.segments)
	return sr, nil
}

func (sr *search) oldest() Point {
	if base := sr.kept.Base(); base != nil {
		return Point{uint64(base.Cursor.Position), base.Time}
	}
	return Point{}
}

// end returns a place near the end, and the point of the last entry.
func (sr *search) end(ctx context.Context) (persistence.Cursor, Point, error) {
	if sr.latest != nil {
		return sr.nearEnd, *sr.latest, nil
	}
	last := len(sr.segments) - 1
	cursor := sr.segments[last].after
	point := sr.startOf(last)
	err := sr.eachStretch(ctx, sr.segments[last], withoutTerms, func(stretch *events.Stretch) error {
		cursor = index.Start(stretch)
		if stretch.LastPosition > stretch.AfterPosition {
			point = Point{stretch.LastPosition, events.Time(stretch.LastTime)}
		}
		return nil
	})
	if err == nil {
		sr.nearEnd = cursor
		sr.latest = &point
	}
	return cursor, point, err
}

// startOf returns the point of the last entry before a segment.
func (sr *search) startOf(segment int) Point {
	if segment == 0 {
		return sr.oldest()
	}
	return Point{uint64(sr.segments[segment].after.Position), sr.segments[segment-1].snapshot.Time}
}

// segmentOf returns the index of the segment that holds a position, or of the nearest.
func (sr *search) segmentOf(position uint64) int {
	before := slices.IndexFunc(sr.segments, func(s segment) bool { return uint64(s.after.Position) >= position })
	if before < 0 {
		return len(sr.segments) - 1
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
func (sr *search) firstAfter(ctx context.Context, after persistence.Cursor) (first *events.Entry, err error) {
	_, err = sr.reader.ReadTo(ctx, after, sr.kept.Last, func(record persistence.Record) error {
		if len(record.Entries) == 0 {
			return nil
		}
		first = &events.Entry{}
		return cmp.Or(first.UnmarshalVT(record.Entries[0]), errEnough)
	})
	return first, unlessEnough(err)
}
