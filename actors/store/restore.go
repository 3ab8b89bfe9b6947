package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/actors/internal/rebuild"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// Restore makes a data directory from the store, which is a backup. The directory must not hold a
// journal. Transactions and generated names from after the backup are never taken for new ones.
func (s *Store) Restore(ctx context.Context, dataDir string) (Extent, error) {
	restoration, err := s.Restoration(ctx)
	if err != nil {
		return Extent{}, err
	}
	return s.restoreInto(ctx, dataDir, restoration)
}

// Restoration loads the store's state, which shows that it can be, and returns what copies it to a
// journal anywhere.
func (s *Store) Restoration(ctx context.Context) (*persistence.Restoration, error) {
	history, err := rebuild.Kept(ctx, s.Reader)
	if err != nil {
		return nil, err
	}
	state, err := rebuild.Latest(ctx, s.Reader, s.core(), history)
	if err == nil {
		err = state.Advance(ctx, s.Read)
	}
	if err != nil {
		return nil, err
	}
	return s.plan(persistence.Selection{Snapshots: history.Snapshots, Start: history.Start(), Last: state.Tail.End.Sequence}, state, "backup")
}

func (s *Store) plan(selection persistence.Selection, state *rebuild.State, from string) (*persistence.Restoration, error) {
	// No broker takes ten epochs a second for long.
	const epochInterval, epochMargin = 100 * time.Millisecond, 100
	now, then := time.Now(), state.Broker.Now()
	if then.IsZero() {
		then = now
	}
	entry, err := state.Broker.Restored(from, now).MarshalVT()
	return &persistence.Restoration{
		From: s.Reader, Selection: selection, End: state.Tail.End, Entry: entry, By: "restore",
		Epoch: state.Tail.End.Epoch + epochMargin + persistence.Epoch(max(0, now.Sub(then))/epochInterval),
	}, err
}

func (s *Store) restoreInto(ctx context.Context, dataDir string, restoration *persistence.Restoration) (_ Extent, err error) {
	dir, err := embedded.Lock(dataDir)
	if err != nil {
		return Extent{}, err
	}
	defer func() { err = errors.Join(err, dir.Unlock()) }()
	if err := dir.Claim(embedded.Layout{Broker: s.Broker}); err != nil {
		return Extent{}, err
	}
	err = embedded.FillJournal(dir, quiet, func(server *embedded.Server) error {
		config, err := journalConfig(server, dir, s.Broker)
		if err != nil {
			return err
		}
		done, err := restoration.Copy(ctx, config)
		if done || errors.Is(err, persistence.ErrExists) {
			return fmt.Errorf("%s: %w; restore into a new directory", dataDir, persistence.ErrExists)
		}
		return err
	})
	if err != nil {
		return Extent{}, err
	}
	server, err := embedded.StartJournal(dir, quiet)
	if err != nil {
		return Extent{}, err
	}
	defer server.Stop()
	config, err := journalConfig(server, dir, s.Broker)
	if err == nil {
		err = restoration.Finish(ctx, config)
	}
	return Extent{Broker: s.Broker, OldestPosition: uint64(restoration.Selection.Start.Position), Position: uint64(restoration.End.Position)}, err
}
