package replay

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// state is a broker that has been rebuilt as far as a subject goes, and can move forward.
type state struct {
	*broker.Broker
	rows   *rebuild.State
	filter *eventFilter
	// backlog is nil unless only the front of a group is wanted.
	backlog *backlog
	// reached has the time and the last ids of the entry that was applied last.
	reached *events.Entry
	// skimmed is the entry that is being read. The next reuses its memory.
	skimmed skimmedEntry
	// standing is the point at which it answers.
	standing Point
	cleanup  runtime.Cleanup
}

func (h *History) newState(of subject) (*state, error) {
	rows, err := h.builder(of).Empty()
	if err != nil {
		return nil, err
	}
	s := &state{Broker: rows.Broker, rows: rows, filter: newEventFilter(of), reached: &events.Entry{}}
	s.keepBacklogFor(of)
	// This is for a history that is dropped without being closed.
	s.cleanup = runtime.AddCleanup(s, func(rows *rebuild.State) { _ = rows.Close() }, rows)
	return s, nil
}

func (s *state) keepBacklogFor(of subject) {
	s.backlog = nil
	if of.frontOnly {
		s.backlog = &backlog{}
	}
}

func (s *state) close() {
	s.cleanup.Stop()
	_ = s.rows.Close() // The next scratch store removes what this leaves.
}

// apply takes an entry of a snapshot or of the journal. A state for less than the whole broker skips positions.
func (s *state) apply(position uint64, entry *events.Entry) error {
	s.reached.Time = entry.Time
	s.reached.LastDialog = entry.LastDialog
	s.reached.LastMessage = entry.LastMessage
	return withoutStack(s.rows.Thaw(position, []*events.Entry{entry}))
}

// storeError is a failure of the temporary files, such as a full disk, whose stack is of no use.
type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (e storeError) Error() string {
	first, _, _ := strings.Cut(e.error.Error(), "\n")
	return first
}

func withoutStack(err error) error {
	if errors.Is(err, table.ErrStore) {
		return storeError{err}
	}
	return err
}

func (s *state) isLetter(id uint64) bool {
	_, err := s.Look(messages.VerbDeadShow, fmt.Appendf(nil, `{"id":%d}`, id))
	return err == nil
}

// errEndpointJoined means that a state's filter has met endpoints whose past it has not picked.
var errEndpointJoined = errors.New("an endpoint has come from another group")

// rebuild returns a subject's state at a position, which the caller must close. earlier may be nil. rebuild goes on
// from that state if this is less work than loading a snapshot, and otherwise closes it.
func (sr *search) rebuild(ctx context.Context, of subject, position uint64, earlier *state) (*state, error) {
	for {
		s, err := sr.nearest(ctx, of, position, earlier)
		if err != nil {
			return nil, err
		}
		err = sr.advance(ctx, s, position, nil)
		if err == nil {
			err = s.fetchFront(ctx)
		}
		if err == nil {
			return s, nil
		}
		s.close()
		if !errors.Is(err, errEndpointJoined) {
			return nil, err
		}
		// The filter may be that of an earlier question, which wanted more or less of the group.
		frontOnly := of.frontOnly
		of = s.filter.with(s.filter.joined)
		of.frontOnly = frontOnly
		earlier = nil
	}
}

// advance applies the entries up to a position. If before is set, it first sees each that is read.
func (sr *search) advance(ctx context.Context, s *state, position uint64, before func(RawEntry) error) error {
	if s.Position() == position {
		return nil
	}
	w := walk{first: s.Position() + 1, last: position, needsSettings: true}
	if !s.filter.whole {
		// The last entry gives the state its position and its time.
		w.wants = func(stretch *events.Stretch) bool {
			return stretch.LastPosition >= position || s.filter.wantsStretch(stretch)
		}
	}
	take := func(raw RawEntry) error {
		s.filter.prune(raw.Entry, s.isLetter)
		// After the first such endpoint, it reads on only to find the others.
		if len(s.filter.joined) > 0 {
			return nil
		}
		if err := s.fetchTouched(ctx, raw.Entry); err != nil {
			return err
		}
		if len(raw.Events) == 0 && raw.Position < position {
			return nil
		}
		return s.apply(raw.Position, raw.Entry)
	}
	if before == nil && !s.filter.isWide() {
		w.eachEncoded = func(at uint64, encoded []byte, source *entrySource) error {
			entry, err := s.sift(encoded, source)
			if err != nil {
				return fmt.Errorf("decode the entry at position %d: %w", at, err)
			}
			return take(RawEntry{at, entry})
		}
	}
	var failure error
	w.each = func(raw RawEntry) error {
		if before != nil && len(s.filter.joined) == 0 {
			failure = before(raw)
			if failure != nil {
				return failure
			}
		}
		return take(raw)
	}
	switch err := sr.walk(ctx, w); {
	case err != nil:
		return err
	case failure != nil:
		return failure
	case len(s.filter.joined) > 0:
		return errEndpointJoined
	case s.Position() != position:
		return fmt.Errorf("the journal ends before position %d", position)
	}
	return nil
}

// nearest returns the state from which a position is reached with least work: the earlier one, or
// that of the last good snapshot before it.
func (sr *search) nearest(ctx context.Context, of subject, position uint64, earlier *state) (*state, error) {
	bases := sr.bases(position)
	if earlier != nil {
		from := sr.oldest().Position
		if len(bases) > 0 && bases[0] != nil {
			from = uint64(bases[0].Cursor.Position)
		}
		if earlier.Position() >= from {
			earlier.keepBacklogFor(of)
			return earlier, nil
		}
		earlier.close()
	}
	if oldest := sr.oldest(); position < oldest.Position {
		return nil, &TrimmedError{fmt.Sprint("position ", position), oldest}
	}
	for _, base := range bases {
		s, err := sr.newState(of)
		if err != nil || base == nil {
			return s, err
		}
		err = sr.thaw(ctx, s, base)
		if err == nil {
			return s, nil
		}
		s.close()
		if !errors.Is(err, persistence.ErrBadSnapshot) {
			return nil, err
		}
		sr.badSnapshots.Store(base.Name, true)
	}
	// A trim may have taken the snapshot just now.
	if now, err := sr.newSearch(ctx); err == nil && position < now.oldest().Position {
		return nil, persistence.ErrTrimmed
	}
	return nil, rebuild.ErrNoBase
}

// bases returns the snapshots from which a position can be reached, newest first. nil is the start
// of the journal.
func (sr *search) bases(position uint64) (bases []*persistence.Snapshot) {
	for _, snapshot := range slices.Backward(sr.kept.Snapshots) {
		if _, bad := sr.badSnapshots.Load(snapshot.Name); !bad && uint64(snapshot.Cursor.Position) <= position {
			bases = append(bases, snapshot)
		}
	}
	if sr.kept.Base() == nil {
		bases = append(bases, nil)
	}
	return bases
}
