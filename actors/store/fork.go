package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// Fork makes a data directory, which must not exist, with the store's state at a position and the
// history since the snapshot before that. One more entry marks the fork, and Fork returns its time: now,
// or the state's own if that is later.
func (s *Store) Fork(ctx context.Context, dataDir string, position uint64, now time.Time) (at time.Time, err error) {
	if exists(dataDir) {
		return at, fmt.Errorf("%s exists; a fork needs a new directory", dataDir)
	}
	restoration, at, err := s.planFork(ctx, position, now)
	if err != nil {
		return at, err
	}
	dir, err := embedded.Lock(dataDir)
	if err != nil {
		return at, err
	}
	defer func() { err = errors.Join(err, dir.Unlock()) }()
	if err := s.restoreInto(ctx, dir, restoration); err != nil {
		return at, err
	}
	return at, dir.SetLayout(embedded.Layout{Broker: s.Broker})
}

var errReached = errors.New("the position is reached")

func (s *Store) planFork(
	ctx context.Context, position uint64, now time.Time,
) (_ *persistence.Restoration, _ time.Time, err error) {
	history, err := rebuild.Kept(ctx, s.Reader)
	if err != nil {
		return nil, now, err
	}
	isLater := func(snapshot *persistence.Snapshot) bool { return uint64(snapshot.Cursor.Position) > position }
	history.Snapshots = slices.DeleteFunc(history.Snapshots, isLater)
	builder := s.builder("", history.BytesToRebuild())
	state, err := builder.Latest(ctx, history)
	if err != nil {
		return nil, now, err
	}
	defer func() { err = errors.Join(err, state.Close()) }()
	plan := &persistence.Restoration{From: s.Reader, End: state.Tail.End, By: "fork"}
	if state.Base != nil {
		plan.Selection = persistence.Selection{Snapshots: []*persistence.Snapshot{state.Base}, Start: state.Base.Cursor}
	}
	_, err = builder.Reader.Read(ctx, plan.End, func(record persistence.Record) error {
		if uint64(record.End.Position) <= position {
			plan.End = record.End
			return state.Apply(record)
		}
		record.Entries = record.Entries[:position-uint64(plan.End.Position)]
		for _, entry := range record.Entries {
			plan.Rest = append(plan.Rest, slices.Clone(entry))
		}
		if err := state.Apply(record); err != nil {
			return err
		}
		return errReached
	})
	if err != nil && !errors.Is(err, errReached) {
		return nil, now, err
	}
	if reached := state.Broker.Position(); reached != position {
		return nil, now, messages.NotFound.Errorf("there is no position %d yet; the latest is %d", position, reached)
	}
	plan.Selection.Last = plan.End.Sequence
	plan.Epoch = plan.End.Epoch + 1
	if now.Before(state.Broker.Now()) {
		now = state.Broker.Now()
	} else if now.IsZero() {
		// Before its first entry a state has no time.
		now = time.Now()
	}
	plan.Entry, err = state.Broker.Forked(events.Nanos(now)).MarshalVT()
	return plan, now, err
}
