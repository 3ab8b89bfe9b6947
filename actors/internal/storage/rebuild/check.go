package rebuild

import (
	"context"
	"errors"

	"github.com/parley/parley/persistence"
)

// Flaw is damage that a rebuild would meet.
type Flaw struct {
	// Snapshot names the one that is bad. It is empty if the damage is in the records.
	Snapshot string
	Problem  error
}

// FindFlaw reads what a start from the store has passed over: the latest snapshot, and the records
// from there up to a place. It returns nil if all that is whole.
func FindFlaw(ctx context.Context, reader *persistence.Reader, upTo persistence.Cursor) (*Flaw, error) {
	history, err := Kept(ctx, reader)
	if err != nil {
		return nil, err
	}
	var flaw Flaw
	var after persistence.Cursor
	latest := history.Latest()
	if latest != nil {
		after = latest.Cursor
		flaw = Flaw{Snapshot: latest.Name, Problem: reader.CheckSnapshot(ctx, latest)}
	}
	if flaw.Problem == nil {
		_, err = reader.ReadTo(ctx, after, upTo.Sequence, func(persistence.Record) error { return nil })
		flaw = Flaw{Problem: err}
	}
	_, damaged := errors.AsType[*persistence.DamageError](flaw.Problem)
	if !damaged && !errors.Is(flaw.Problem, persistence.ErrBadSnapshot) {
		return nil, flaw.Problem
	}
	// What a trim has removed meanwhile only seems to be lost.
	history, err = Kept(ctx, reader)
	if err != nil {
		return nil, err
	}
	latest = history.Latest()
	if history.First > after.Sequence+1 && latest != nil && latest.Cursor.Sequence+1 >= history.First {
		return nil, nil
	}
	return &flaw, nil
}
