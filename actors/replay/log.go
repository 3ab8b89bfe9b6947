package replay

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// Query picks entries, and the order in which they come.
type Query struct {
	Filter
	// Since and Until are the first and last entry, by default the oldest kept and the latest. A
	// time before the oldest is taken for that; a position before it gives a [TrimmedError].
	Since, Until At
	// MaxFacts, if set, cuts each entry short. One commit can have tens of thousands. Of such an entry,
	// only those stay that meet the filter best.
	MaxFacts int
	// Backward gives the newest first.
	Backward bool
	// Follow goes on with entries as they are made, until the context ends. It takes neither
	// Backward nor Until.
	Follow bool
	// Retry, if set, hears why a followed log cannot read on. If it returns true, the log goes on
	// from where it was.
	Retry func(error) bool
}

// Log gives entries in plain words. It reads only as far as the caller takes them, and stops after
// an error. Entries that are mere bookkeeping are left out.
func (h *History) Log(ctx context.Context, query Query) iter.Seq2[Entry, error] {
	return iterate(func(pass func(Entry) error) error {
		return h.scan(ctx, query, func(sr *search, m *matcher, raw RawEntry) error {
			// The broker and operators do many unrelated things in one entry; a caller's are one story.
			keep := func(event *events.Event) bool { return raw.Cause.GetName() != "" || m.about(event) }
			entry, described, err := sr.describe(ctx, raw, keep)
			if err != nil || len(entry.Facts) == 0 {
				return err
			}
			m.cutShort(&entry, described, query.MaxFacts)
			return pass(entry)
		})
	})
}

// Scan is like [History.Log], and gives entries as they are stored: see [History.Mask].
func (h *History) Scan(ctx context.Context, query Query) iter.Seq2[RawEntry, error] {
	return iterate(func(pass func(RawEntry) error) error {
		return h.scan(ctx, query, func(_ *search, _ *matcher, raw RawEntry) error { return pass(raw) })
	})
}

// iterate turns a function that passes items to a callback into an iterator.
func iterate[Item any](read func(pass func(Item) error) error) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		wanted := true
		err := read(func(item Item) error {
			wanted = wanted && yield(item, nil)
			if !wanted {
				return errEnough
			}
			return nil
		})
		if err != nil && wanted {
			yield(*new(Item), err)
		}
	}
}

func (h *History) scan(ctx context.Context, query Query, each func(*search, *matcher, RawEntry) error) error {
	m, err := query.prepare(ctx, h)
	if err != nil {
		return err
	}
	if query.Follow && (query.Backward || !query.Until.IsZero()) {
		return messages.BadRequest.Errorf("a log that is followed goes forward and has no end")
	}
	_, err = searching(ctx, h, func(sr *search) (none struct{}, err error) {
		w := walk{backward: query.Backward, wants: m.wants}
		w.first, w.last, err = sr.bounds(ctx, query)
		if err != nil {
			return none, err
		}
		if m.dialog != 0 {
			start, err := sr.beforeDialogStart(ctx, m.dialog)
			if err != nil {
				return none, err
			}
			w.first = max(w.first, start)
			if err := sr.findPosts(ctx, m, start, w.last); err != nil {
				return none, err
			}
		}
		var enough error
		w.each = func(raw RawEntry) error {
			m.notePosts(raw.Entry)
			if m.picks(raw.Entry) && !events.Time(raw.Time).Before(query.Since.time) {
				enough = each(sr, m, raw)
			}
			return enough
		}
		if query.Follow {
			return none, sr.follow(ctx, w, query.Retry, func() bool { return enough != nil })
		}
		return none, sr.walk(ctx, w)
	})
	return err
}

// findPosts tells a matcher beforehand of its dialog's redrives, which a reading may meet late or never.
func (sr *search) findPosts(ctx context.Context, m *matcher, first, last uint64) error {
	var redriven index.Set
	redriven.Add(index.Redriven(m.dialog))
	return sr.walk(ctx, walk{first: first, last: last, wants: anyOf(&redriven), each: func(raw RawEntry) error {
		m.notePosts(raw.Entry)
		return nil
	}})
}

func (sr *search) bounds(ctx context.Context, query Query) (first, last uint64, err error) {
	oldest := sr.oldest()
	since := query.Since
	first = oldest.Position + 1
	last = noEnd
	switch {
	case since.following != 0 && since.following <= oldest.Position:
		return 0, 0, &TrimmedError{fmt.Sprint("position ", since), oldest}
	case since.following != 0:
		first = since.following - 1
	case !since.IsZero():
		first, err = sr.positionAt(ctx, since.time.Add(-1))
		if err != nil {
			return 0, 0, err
		}
	}
	if until := query.Until; until.following > first {
		last = until.following - 1
	} else if !until.IsZero() {
		point, err := sr.resolve(ctx, until)
		return first, point.Position, err
	}
	return first, last, nil
}

// follow walks to the end, and then goes on with records as they come.
func (sr *search) follow(ctx context.Context, w walk, retry func(error) bool, stopped func() bool) error {
	nearEnd, latest, err := sr.end(ctx)
	if err != nil {
		return err
	}
	w.last = latest.Position
	if err := sr.walk(ctx, w); err != nil || stopped() {
		return err
	}
	take := func(record persistence.Record) error {
		decoded, err := rebuild.Decode(record)
		if err != nil {
			return err
		}
		fresh := index.Tail{End: persistence.Cursor{Position: record.First - 1}}
		fresh.Add(decoded.Entries, decoded.Bytes, decoded.End)
		sr.secrets.note(fresh.Stretches[0])
		for i, entry := range decoded.Entries {
			if position := decoded.First + uint64(i); position > latest.Position && position >= w.first {
				if err := w.each(RawEntry{position, entry}); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for {
		nearEnd, err = sr.reader.Follow(ctx, nearEnd, take)
		if stopped() || ctx.Err() != nil || retry == nil || !retry(err) {
			return unlessEnough(cmp.Or(ctx.Err(), err))
		}
	}
}

// beforeDialogStart returns the position where a dialog was begun, or one shortly before. Dialogs' numbers only rise.
func (sr *search) beforeDialogStart(ctx context.Context, dialog uint64) (uint64, error) {
	low, high := 0, len(sr.segments)-1
	for low < high {
		middle := (low + high + 1) / 2
		first, err := sr.firstAfter(ctx, sr.segments[middle].after)
		if err != nil {
			return 0, err
		}
		if first != nil && first.LastDialog < dialog {
			low = middle
		} else {
			high = middle - 1
		}
	}
	return uint64(sr.segments[low].after.Position) + 1, nil
}
