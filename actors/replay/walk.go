package replay

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// RawEntry is an entry as the journal has it, with nothing masked.
type RawEntry struct {
	Position uint64
	*events.Entry
}

// walk goes through the entries of the stretches that may hold what is looked for.
type walk struct {
	// first and last are positions; last may be noEnd.
	first, last uint64
	backward    bool
	// wants may be nil, for all. Going forward, it is asked last just before a stretch's turn.
	wants func(*events.Stretch) bool
	// needsSettings tells that wants relies on [index.Setting], which older indexes lack.
	needsSettings bool
	// each may return errEnough.
	each func(RawEntry) error
}

const noEnd = math.MaxUint64

func (sr *search) walk(ctx context.Context, w walk) error {
	for _, s := range inOrder(sr.segments[sr.segmentOf(w.first):sr.segmentOf(max(w.first, w.last))+1], w.backward) {
		if err := sr.walkSegment(ctx, w, s); err != nil {
			return unlessEnough(err)
		}
	}
	return nil
}

func (sr *search) walkSegment(ctx context.Context, w walk, s segment) error {
	selective := w.wants != nil && (!w.needsSettings || s.snapshot == nil || s.note() != nil)
	return readInOrder(ctx, func(add func(*piece[[]RawEntry]) error) error {
		var later []*events.Stretch
		err := sr.eachStretch(ctx, s, detail(selective), func(stretch *events.Stretch) error {
			wanted := func() bool { return !selective || len(stretch.Terms) == 0 || w.wants(stretch) }
			switch {
			case stretch.AfterPosition >= w.last:
				return errPastLast
			case stretch.LastPosition < w.first, w.backward && !wanted():
				return ctx.Err()
			case w.backward:
				later = append(later, index.Outline(stretch))
				return nil
			default:
				return add(sr.pieceOf(ctx, w, stretch, wanted))
			}
		})
		if err != nil && !errors.Is(err, errPastLast) {
			return err
		}
		for _, stretch := range slices.Backward(later) {
			if err := add(sr.pieceOf(ctx, w, stretch, nil)); err != nil {
				return err
			}
		}
		return nil
	})
}

// errPastLast ends the reading of an index at the first stretch beyond a walk.
var errPastLast = errors.New("the stretch is past the walk's last position")

// reportProgress leaves out the tail of a walk without an end, whose length is not known.
func (sr *search) reportProgress(ctx context.Context, w walk, position uint64) {
	first, last := max(w.first, sr.oldest().Position), w.last
	if last == noEnd {
		last = uint64(sr.segments[len(sr.segments)-1].after.Position)
	}
	if first >= last {
		return
	}
	done := min(max(position, first), last) - first
	if w.backward {
		done = last - first - done
	}
	progress(ctx, done, last-first)
}

func (sr *search) pieceOf(ctx context.Context, w walk, stretch *events.Stretch, wanted func() bool) *piece[[]RawEntry] {
	read := func(ctx context.Context) ([]RawEntry, int, error) { return sr.entries(ctx, stretch) }
	use := func(entries []RawEntry) error {
		sr.reportProgress(ctx, w, stretch.LastPosition)
		for _, raw := range inOrder(entries, w.backward) {
			if w.first <= raw.Position && raw.Position <= w.last {
				if err := w.each(raw); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return &piece[[]RawEntry]{bytes: len(stretch.Terms), wanted: wanted, read: read, use: use}
}

func (sr *search) entries(ctx context.Context, stretch *events.Stretch) (entries []RawEntry, bytes int, err error) {
	_, err = sr.reader.ReadTo(ctx, index.Start(stretch), stretch.LastSequence, func(record persistence.Record) error {
		decoded, err := rebuild.Decode(record)
		bytes += decoded.Bytes
		for i, entry := range decoded.Entries {
			entries = append(entries, RawEntry{decoded.First + uint64(i), entry})
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	return entries, bytes, nil
}

func inOrder[Item any](items []Item, backward bool) func(func(int, Item) bool) {
	if backward {
		return slices.Backward(items)
	}
	return slices.All(items)
}

// anyOf returns a test for the stretches that have one of some terms. The set may grow later.
func anyOf(terms *index.Set) func(*events.Stretch) bool {
	return func(stretch *events.Stretch) bool { return terms.AnyIn(stretch.Terms) }
}
