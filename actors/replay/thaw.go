package replay

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/table"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// thawing gives a state the entries of a snapshot that are about its subject.
type thawing struct {
	reader   *persistence.Reader
	snapshot *persistence.Snapshot
	state    *state
	// part is the number of the one that was read last, and entries are its.
	part    int
	entries [][]byte
	shared  sharedBodies
}

func (h *History) thaw(ctx context.Context, s *state, snapshot *persistence.Snapshot) error {
	t := &thawing{reader: h.reader, snapshot: snapshot, state: s}
	read := t.readAll
	if snapshot.HasSummaries() && !s.sieve.whole {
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
	for part := range t.snapshot.Parts(persistence.State) {
		entries, err := t.reader.ReadPart(ctx, t.snapshot, part)
		if err != nil {
			return err
		}
		for i, stored := range entries {
			entry := &events.Entry{}
			if err := entry.UnmarshalVT(stored); err != nil {
				return t.bad(err)
			}
			if err := t.take(ctx, persistence.Location{Part: part, Entry: i}, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *thawing) readWanted(ctx context.Context) error {
	return t.reader.ReadSummaries(ctx, t.snapshot, func(at persistence.Location, encoded []byte) error {
		summary := &events.Summary{}
		if err := summary.UnmarshalVT(encoded); err != nil {
			return t.bad(err)
		}
		t.shared.locate(at, summary.LastBody)
		if !t.state.sieve.wantsSummary(summary) {
			return nil
		}
		entry, err := t.entry(ctx, at)
		if err != nil {
			return err
		}
		return t.take(ctx, at, entry)
	})
}

func (t *thawing) entry(ctx context.Context, at persistence.Location) (*events.Entry, error) {
	if at.Part != t.part {
		entries, err := t.reader.ReadPart(ctx, t.snapshot, at.Part)
		if err != nil {
			return nil, err
		}
		t.part, t.entries = at.Part, entries
	}
	if at.Entry < 0 || at.Entry >= len(t.entries) {
		return nil, t.bad(errors.New("a summary names an entry that it does not have"))
	}
	entry := &events.Entry{}
	if err := entry.UnmarshalVT(t.entries[at.Entry]); err != nil {
		return nil, t.bad(err)
	}
	return entry, nil
}

func (t *thawing) take(ctx context.Context, at persistence.Location, entry *events.Entry) error {
	done, total := t.snapshot.StateShare(at)
	progress(ctx, done, total)
	if t.state.sieve.whole {
		return t.apply(entry)
	}
	for _, event := range entry.Events {
		t.shared.locate(at, event.GetBodyShared().GetId())
	}
	t.state.sieve.sift(entry, t.state.isLetter)
	if len(entry.Events) == 0 {
		return ctx.Err()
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
