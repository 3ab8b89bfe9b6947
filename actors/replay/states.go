package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/rebuild"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// keptStates bounds the cache. Each takes as much memory as the live broker did.
const keptStates = 2

// state is a rebuilt broker that can move forward.
type state struct {
	*broker.Broker
	// after is the end of the last record that it has applied in full.
	after persistence.Cursor
	// lastTime is that of its last entry, and standing the point at which it answers.
	lastTime time.Time
	standing Point
}

// withState lends the state at a point, whose time may be left for it to fill in.
func (h *History) withState(ctx context.Context, at Point, use func(*state) error) error {
	find := func() (*state, error) {
		if s := h.takeState(at.Position, at.Position); s != nil {
			return s, nil
		}
		return viewing(ctx, h, func(v *view) (*state, error) { return v.rebuild(ctx, at.Position) })
	}
	return h.lend(ctx, find, func(s *state) error {
		if at.Time.IsZero() {
			at.Time = s.lastTime
		}
		if s.standing != at {
			s.StandAt(at.Time)
			s.standing = at
		}
		return use(s)
	})
}

// lendState is [History.withState] for a use that asks nothing about ages, and so spares the visit to every group.
func (v *view) lendState(ctx context.Context, position uint64, use func(*state) error) error {
	return v.lend(ctx, func() (*state, error) { return v.rebuild(ctx, position) }, use)
}

// lend holds the cache while a state is found and used, and then keeps the state if it is sound.
func (h *History) lend(ctx context.Context, find func() (*state, error), use func(*state) error) error {
	if err := h.rebuilding.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.rebuilding.Release(1)
	s, err := find()
	if err != nil {
		return err
	}
	if err = use(s); s.Err() == nil {
		h.states = append(h.states, s)
	}
	return errors.Join(err, s.Err())
}

// takeState takes the furthest state within two positions out of the cache, if there is one.
func (h *History) takeState(from, to uint64) (best *state) {
	for _, s := range h.states {
		if at := s.Position(); from <= at && at <= to && (best == nil || at > best.Position()) {
			best = s
		}
	}
	h.states = slices.DeleteFunc(h.states, func(s *state) bool { return s == best })
	return best
}

func (v *view) rebuild(ctx context.Context, position uint64) (*state, error) {
	if oldest := v.oldest(); position < oldest.Position {
		return nil, &TrimmedError{fmt.Sprint("position ", position), oldest}
	}
	s, err := v.nearest(ctx, position)
	if err != nil || s.Position() == position {
		return s, err
	}
	from := s.Position()
	err = v.read(ctx, s.after, v.kept.Last, func(record rebuild.Decoded) error {
		count := uint64(len(record.Entries))
		entries := record.Entries[s.Position()+1-record.First : min(count, position+1-record.First)]
		if err := s.Replay(entries); err != nil {
			return err
		}
		if len(entries) > 0 {
			s.lastTime = events.Time(entries[len(entries)-1].Time)
		}
		if s.Position() == uint64(record.End.Position) {
			s.after = record.End
		}
		if progress(ctx, s.Position()-from, position-from); s.Position() == position {
			return errEnough
		}
		return nil
	})
	if err == nil {
		err = fmt.Errorf("the journal ends before position %d", position)
	}
	return s, unlessEnough(err)
}

// nearest returns the state from which a position is reached with least work: one of the cache, or
// that of the last good snapshot before it.
func (v *view) nearest(ctx context.Context, position uint64) (*state, error) {
	var bases []*persistence.Snapshot
	if v.kept.Base() == nil {
		bases = append(bases, nil)
	}
	for _, snapshot := range v.kept.Snapshots {
		if !v.badSnapshots[snapshot.Name] && uint64(snapshot.Cursor.Position) <= position {
			bases = append(bases, snapshot)
		}
	}
	for _, base := range slices.Backward(bases) {
		s := &state{}
		if base != nil {
			s.after, s.lastTime = base.Cursor, base.Time
		}
		if cached := v.takeState(uint64(s.after.Position), position); cached != nil {
			return cached, nil
		}
		v.states = slices.Delete(v.states, 0, max(0, len(v.states)+1-keptStates))
		loaded, err := rebuild.From(ctx, v.reader, v.core, base)
		if s.Broker = loaded.Broker; !errors.Is(err, persistence.ErrBadSnapshot) {
			return s, err
		}
		v.badSnapshots[base.Name] = true
	}
	// A trim may have taken the snapshot just now.
	if now, err := v.view(ctx); err == nil && position < now.oldest().Position {
		return nil, persistence.ErrTrimmed
	}
	return nil, rebuild.ErrNoBase
}
