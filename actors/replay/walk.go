package replay

import (
	"context"
	"math"
	"slices"

	"github.com/parley/parley/actors/internal/index"
	"github.com/parley/parley/actors/internal/rebuild"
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
	wants       func(*events.Stretch) bool
	// each may return errEnough.
	each func(Stored) error
}

const noEnd = math.MaxUint64

func (v *view) walk(ctx context.Context, w walk) error {
	// The tail's length is not known before it is read, so it is not counted.
	first, last := max(w.first, v.oldest().Position), min(w.last, uint64(v.segments[len(v.segments)-1].after.Position))
	for _, s := range inOrder(v.segments[v.segmentOf(w.first):v.segmentOf(max(w.first, w.last))+1], w.backward) {
		stretches, err := v.stretches(ctx, s)
		if err != nil {
			return err
		}
		for _, stretch := range inOrder(stretches, w.backward) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if at := min(max(stretch.LastPosition, first), last); first < last && w.backward {
				progress(ctx, last-at, last-first)
			} else if first < last {
				progress(ctx, at-first, last-first)
			}
			if stretch.LastPosition < w.first || stretch.AfterPosition >= w.last || !w.wants(stretch) {
				continue
			}
			if err := v.walkStretch(ctx, w, stretch); err != nil {
				return unlessEnough(err)
			}
		}
	}
	return nil
}

func (v *view) walkStretch(ctx context.Context, w walk, stretch *events.Stretch) error {
	entries, err := v.entries(ctx, stretch)
	if err != nil {
		return err
	}
	for _, stored := range inOrder(entries, w.backward) {
		if w.first <= stored.Position && stored.Position <= w.last {
			if err := w.each(stored); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) entries(ctx context.Context, stretch *events.Stretch) (entries []Stored, err error) {
	_, err = v.reader.ReadTo(ctx, index.Start(stretch), stretch.LastSequence, func(record persistence.Record) error {
		decoded, err := rebuild.Decode(record)
		for i, entry := range decoded.Entries {
			entries = append(entries, Stored{decoded.First + uint64(i), entry})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func inOrder[Item any](items []Item, backward bool) func(func(int, Item) bool) {
	if backward {
		return slices.Backward(items)
	}
	return slices.All(items)
}

// termSet is terms of which any will do.
type termSet struct {
	// maybe spares most terms of an index the look-up in the map.
	maybe [1 << 14]bool
	terms map[index.Term]bool
}

func (s *termSet) add(term index.Term) {
	if s.terms == nil {
		s.terms = map[index.Term]bool{}
	}
	s.maybe[term%index.Term(len(s.maybe))], s.terms[term] = true, true
}

func (s *termSet) anyIn(stretch *events.Stretch) bool {
	return index.Holds(stretch, func(term index.Term) bool { return s.maybe[term%index.Term(len(s.maybe))] && s.terms[term] })
}
