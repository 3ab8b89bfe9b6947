package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// thawing gives a state the entries of a snapshot that are about its subject.
type thawing struct {
	reader   *persistence.Reader
	snapshot *persistence.Snapshot
	state    *state
	// part is the number of the part that was read last, and entries are its entries.
	part    int
	entries [][]byte
	shared  sharedBodies
}

func (h *History) thaw(ctx context.Context, s *state, snapshot *persistence.Snapshot) error {
	t := &thawing{reader: h.picker, snapshot: snapshot, state: s}
	read := t.readAll
	if snapshot.HasSummaries() && !s.filter.whole {
		read = t.readWanted
	}
	if err := read(ctx); err != nil {
		return err
	}
	if s.Position() != uint64(snapshot.Cursor.Position) {
		return t.bad(errors.New("it holds no state"))
	}
	return nil
}

func (t *thawing) bad(problem error) error {
	return fmt.Errorf("%w %s: %w", persistence.ErrBadSnapshot, t.snapshot.Name, problem)
}

func (t *thawing) readAll(ctx context.Context) error {
	return readInOrder(ctx, func(add func(*piece[[][]byte]) error) error {
		for part := range t.snapshot.Parts(persistence.State) {
			err := add(t.pieceOf(ctx, part, nil))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *thawing) readWanted(ctx context.Context) error {
	return readInOrder(ctx, func(add func(*piece[[][]byte]) error) error {
		var part int
		var summaries partSummaries
		endPart := func() error {
			if summaries == nil {
				return nil
			}
			return add(t.pieceOf(ctx, part, summaries))
		}
		err := t.reader.ReadSummaries(ctx, t.snapshot, func(at persistence.Location, encoded []byte) error {
			summary := &events.Summary{}
			if err := summary.UnmarshalVT(encoded); err != nil {
				return t.bad(err)
			}
			t.shared.locate(at, summary.LastBody)
			if summaries == nil || at.Part != part {
				if err := endPart(); err != nil {
					return err
				}
				part = at.Part
				summaries = nil
			}
			summaries = append(summaries, entrySummary{at.Entry, summary})
			return nil
		})
		if err != nil {
			return err
		}
		return endPart()
	})
}

// partSummaries are those of the entries of one part.
type partSummaries []entrySummary

type entrySummary struct {
	entry int
	*events.Summary
}

// pieceOf takes the wanted entries of a part or, without summaries, all.
func (t *thawing) pieceOf(ctx context.Context, part int, summaries partSummaries) *piece[[][]byte] {
	p := &piece[[][]byte]{}
	wanted := func(s entrySummary) bool { return s.Summary == nil || t.state.filter.wantsSummary(s.Summary) }
	for _, summary := range summaries {
		p.bytes += len(summary.Terms)
	}
	p.wanted = func() bool { return summaries == nil || slices.ContainsFunc(summaries, wanted) }
	p.read = func(ctx context.Context) (entries [][]byte, bytes int, err error) {
		entries, err = t.reader.ReadPart(ctx, t.snapshot, part)
		for _, entry := range entries {
			bytes += len(entry)
		}
		return entries, bytes, err
	}
	p.use = func(entries [][]byte) error {
		if summaries == nil {
			for index := range entries {
				summaries = append(summaries, entrySummary{entry: index})
			}
		}
		source := sourceOfPart(t.reader, t.snapshot, part)
		for _, summary := range summaries {
			if !wanted(summary) {
				continue
			}
			// Bringing a shared body may have read another part.
			t.part = part
			t.entries = entries
			if err := t.take(ctx, persistence.Location{Part: part, Entry: summary.entry}, source); err != nil {
				return err
			}
		}
		return nil
	}
	return p
}

func sourceOfPart(reader *persistence.Reader, snapshot *persistence.Snapshot, part int) *entrySource {
	return &entrySource{read: func(ctx context.Context) ([][]byte, error) {
		entries, err := reader.ReadPart(ctx, snapshot, part)
		if errors.Is(err, persistence.ErrAbsent) {
			// It was there a moment ago.
			return nil, persistence.ErrTrimmed
		}
		return entries, err
	}}
}

func (t *thawing) encodedEntry(ctx context.Context, at persistence.Location) ([]byte, error) {
	if at.Part != t.part {
		entries, err := t.reader.ReadPart(ctx, t.snapshot, at.Part)
		if err != nil {
			return nil, err
		}
		t.part = at.Part
		t.entries = entries
	}
	if at.Entry < 0 || at.Entry >= len(t.entries) {
		return nil, t.bad(errors.New("a summary names an entry that it does not have"))
	}
	return t.entries[at.Entry], nil
}

func (t *thawing) entry(ctx context.Context, at persistence.Location) (*events.Entry, error) {
	encoded, err := t.encodedEntry(ctx, at)
	if err != nil {
		return nil, err
	}
	entry := &events.Entry{}
	if err := entry.UnmarshalVT(encoded); err != nil {
		return nil, t.bad(err)
	}
	return entry, nil
}

func (t *thawing) take(ctx context.Context, at persistence.Location, source *entrySource) error {
	done, total := t.snapshot.StateShare(at)
	progress(ctx, done, total)
	if t.state.filter.whole {
		entry, err := t.entry(ctx, at)
		if err != nil {
			return err
		}
		return t.apply(entry)
	}
	encoded, err := t.encodedEntry(ctx, at)
	if err != nil {
		return err
	}
	entry, err := t.state.sift(encoded, source)
	if err != nil {
		return t.bad(err)
	}
	for _, event := range entry.Events {
		t.shared.locate(at, event.GetBodyShared().GetId())
	}
	t.state.filter.prune(entry, t.state.isLetter)
	if len(entry.Events) == 0 {
		return ctx.Err()
	}
	if err := t.state.fetchTouched(ctx, entry); err != nil {
		return err
	}
	if err := t.bringBodies(ctx, entry); err != nil {
		return err
	}
	return t.apply(entry)
}

func (t *thawing) apply(entry *events.Entry) error {
	err := t.state.apply(uint64(t.snapshot.Cursor.Position), entry)
	if err == nil || errors.Is(err, broker.ErrUnknownEvent) || errors.Is(err, table.ErrStore) {
		return err
	}
	return t.bad(err)
}
