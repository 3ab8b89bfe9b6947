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
	// eachEncoded, if set, is called in its place. It goes only forward.
	eachEncoded func(position uint64, entry []byte, source *entrySource) error
}

func (w *walk) covers(position uint64) bool { return w.first <= position && position <= w.last }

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
	return readInOrder(ctx, func(add func(*piece[stretchEntries]) error) error {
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

// stretchEntries are those of one stretch, in the form that a walk takes.
type stretchEntries struct {
	encoded [][]byte
	decoded []RawEntry
}

func (sr *search) pieceOf(
	ctx context.Context, w walk, stretch *events.Stretch, wanted func() bool,
) *piece[stretchEntries] {
	read := func(ctx context.Context) (entries stretchEntries, bytes int, err error) {
		if w.eachEncoded != nil {
			entries.encoded, bytes, err = sr.encodedEntries(ctx, stretch)
		} else {
			entries.decoded, bytes, err = sr.entries(ctx, stretch)
		}
		return entries, bytes, err
	}
	use := func(entries stretchEntries) error {
		sr.reportProgress(ctx, w, stretch.LastPosition)
		source := sr.sourceOf(index.Outline(stretch))
		for i, encoded := range entries.encoded {
			if position := stretch.AfterPosition + 1 + uint64(i); w.covers(position) {
				if err := w.eachEncoded(position, encoded, source); err != nil {
					return err
				}
			}
		}
		for _, raw := range inOrder(entries.decoded, w.backward) {
			if w.covers(raw.Position) {
				if err := w.each(raw); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return &piece[stretchEntries]{bytes: len(stretch.Terms), wanted: wanted, read: read, use: use}
}

func (h *History) sourceOf(stretch *events.Stretch) *entrySource {
	return &entrySource{read: func(ctx context.Context) ([][]byte, error) {
		entries, _, err := h.encodedEntries(ctx, stretch)
		return entries, err
	}}
}

func (h *History) encodedEntries(ctx context.Context, stretch *events.Stretch) (all [][]byte, bytes int, err error) {
	_, err = h.picker.ReadTo(ctx, index.Start(stretch), stretch.LastSequence, func(record persistence.Record) error {
		all = append(all, record.Entries...)
		for _, entry := range record.Entries {
			bytes += len(entry)
		}
		return nil
	})
	return all, bytes, err
}

func (h *History) entries(ctx context.Context, stretch *events.Stretch) (entries []RawEntry, bytes int, err error) {
	encoded, bytes, err := h.encodedEntries(ctx, stretch)
	if err != nil {
		return nil, 0, err
	}
	first := index.Start(stretch).Position + 1
	decoded, err := rebuild.Decode(persistence.Record{First: first, Entries: encoded})
	if err != nil {
		return nil, 0, err
	}
	for i, entry := range decoded.Entries {
		entries = append(entries, RawEntry{decoded.First + uint64(i), entry})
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
