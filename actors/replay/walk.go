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

// Stored is an entry as the journal has it, with nothing masked.
type Stored struct {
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
	each func(Stored) error
}

const noEnd = math.MaxUint64

func (v *view) walk(ctx context.Context, w walk) error {
	for _, s := range inOrder(v.segments[v.segmentOf(w.first):v.segmentOf(max(w.first, w.last))+1], w.backward) {
		if err := v.walkSegment(ctx, w, s); err != nil {
			return unlessEnough(err)
		}
	}
	return nil
}

func (v *view) walkSegment(ctx context.Context, w walk, s segment) error {
	selective := w.wants != nil && (!w.needsSettings || s.snapshot == nil || s.note() != nil)
	return readInOrder(ctx, func(add func(*piece[[]Stored]) error) error {
		var later []*events.Stretch
		err := v.eachStretch(ctx, s, detail(selective), func(stretch *events.Stretch) error {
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
				return add(v.pieceOf(ctx, w, stretch, wanted))
			}
		})
		if err != nil && !errors.Is(err, errPastLast) {
			return err
		}
		for _, stretch := range slices.Backward(later) {
			if err := add(v.pieceOf(ctx, w, stretch, nil)); err != nil {
				return err
			}
		}
		return nil
	})
}

// errPastLast ends the reading of an index at the first stretch beyond a walk.
var errPastLast = errors.New("the stretch is past the walk's last position")

// tellProgress leaves out the tail of a walk without an end, whose length is not known.
func (v *view) tellProgress(ctx context.Context, w walk, position uint64) {
	first, last := max(w.first, v.oldest().Position), w.last
	if last == noEnd {
		last = uint64(v.segments[len(v.segments)-1].after.Position)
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

func (v *view) pieceOf(ctx context.Context, w walk, stretch *events.Stretch, wanted func() bool) *piece[[]Stored] {
	read := func(ctx context.Context) ([]Stored, int, error) { return v.entries(ctx, stretch) }
	use := func(entries []Stored) error {
		v.tellProgress(ctx, w, stretch.LastPosition)
		for _, stored := range inOrder(entries, w.backward) {
			if w.first <= stored.Position && stored.Position <= w.last {
				if err := w.each(stored); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return &piece[[]Stored]{bytes: len(stretch.Terms), wanted: wanted, read: read, use: use}
}

func (v *view) entries(ctx context.Context, stretch *events.Stretch) (entries []Stored, bytes int, err error) {
	_, err = v.reader.ReadTo(ctx, index.Start(stretch), stretch.LastSequence, func(record persistence.Record) error {
		decoded, err := rebuild.Decode(record)
		bytes += decoded.Bytes
		for i, entry := range decoded.Entries {
			entries = append(entries, Stored{decoded.First + uint64(i), entry})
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
