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
	rows  *rebuild.State
	sieve *sieve
	// standing is the point at which it answers.
	standing Point
	cleanup  runtime.Cleanup
}

func (h *History) newState(of subject) (*state, error) {
	rows, err := h.builder(of).Empty()
	if err != nil {
		return nil, err
	}
	s := &state{Broker: rows.Broker, rows: rows, sieve: newSieve(of)}
	// This is for a history that is dropped without being closed.
	s.cleanup = runtime.AddCleanup(s, func(rows *rebuild.State) { _ = rows.Close() }, rows)
	return s, nil
}

func (s *state) close() {
	s.cleanup.Stop()
	_ = s.rows.Close() // The next scratch store removes what this leaves.
}

// apply takes an entry of a snapshot or of the journal. A state for less than the whole broker skips positions.
func (s *state) apply(position uint64, entry *events.Entry) error {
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

// errStrangers means that a state's sieve has met endpoints whose past it has not picked.
var errStrangers = errors.New("an endpoint has come from another group")

// rebuild returns a subject's state at a position, which the caller must close. earlier may be nil. rebuild goes on
// from that state if this is less work than loading a snapshot, and otherwise closes it.
func (v *view) rebuild(ctx context.Context, of subject, position uint64, earlier *state) (*state, error) {
	for {
		s, err := v.nearest(ctx, of, position, earlier)
		if err != nil {
			return nil, err
		}
		err = v.advance(ctx, s, position, nil)
		if err == nil {
			return s, nil
		}
		s.close()
		if !errors.Is(err, errStrangers) {
			return nil, err
		}
		of = s.sieve.with(s.sieve.strangers)
		earlier = nil
	}
}

// advance applies the entries up to a position. If before is set, it first sees each that is read.
func (v *view) advance(ctx context.Context, s *state, position uint64, before func(Stored) error) error {
	if s.Position() == position {
		return nil
	}
	w := walk{first: s.Position() + 1, last: position, needsSettings: true}
	if !s.sieve.whole {
		// The last entry gives the state its position and its time.
		w.wants = func(stretch *events.Stretch) bool {
			return stretch.LastPosition >= position || s.sieve.wantsStretch(stretch)
		}
	}
	var failure error
	w.each = func(stored Stored) error {
		if before != nil && len(s.sieve.strangers) == 0 {
			failure = before(stored)
			if failure != nil {
				return failure
			}
		}
		s.sieve.sift(stored.Entry, s.isLetter)
		// After the first such endpoint, it reads on only to find the others.
		if len(s.sieve.strangers) > 0 || len(stored.Events) == 0 && stored.Position < position {
			return nil
		}
		return s.apply(stored.Position, stored.Entry)
	}
	switch err := v.walk(ctx, w); {
	case err != nil:
		return err
	case failure != nil:
		return failure
	case len(s.sieve.strangers) > 0:
		return errStrangers
	case s.Position() != position:
		return fmt.Errorf("the journal ends before position %d", position)
	}
	return nil
}

// nearest returns the state from which a position is reached with least work: the earlier one, or
// that of the last good snapshot before it.
func (v *view) nearest(ctx context.Context, of subject, position uint64, earlier *state) (*state, error) {
	bases := v.bases(position)
	if earlier != nil {
		from := v.oldest().Position
		if len(bases) > 0 && bases[0] != nil {
			from = uint64(bases[0].Cursor.Position)
		}
		if earlier.Position() >= from {
			return earlier, nil
		}
		earlier.close()
	}
	if oldest := v.oldest(); position < oldest.Position {
		return nil, &TrimmedError{fmt.Sprint("position ", position), oldest}
	}
	for _, base := range bases {
		s, err := v.newState(of)
		if err != nil || base == nil {
			return s, err
		}
		err = v.thaw(ctx, s, base)
		if err == nil {
			return s, nil
		}
		s.close()
		if !errors.Is(err, persistence.ErrBadSnapshot) {
			return nil, err
		}
		v.badSnapshots.Store(base.Name, true)
	}
	// A trim may have taken the snapshot just now.
	if now, err := v.view(ctx); err == nil && position < now.oldest().Position {
		return nil, persistence.ErrTrimmed
	}
	return nil, rebuild.ErrNoBase
}

// bases returns the snapshots from which a position can be reached, newest first. nil is the start
// of the journal.
func (v *view) bases(position uint64) (bases []*persistence.Snapshot) {
	for _, snapshot := range slices.Backward(v.kept.Snapshots) {
		if _, bad := v.badSnapshots.Load(snapshot.Name); !bad && uint64(snapshot.Cursor.Position) <= position {
			bases = append(bases, snapshot)
		}
	}
	if v.kept.Base() == nil {
		bases = append(bases, nil)
	}
	return bases
}
