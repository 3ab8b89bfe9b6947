// Package rebuild makes a broker's state from its snapshots and journal, and writes it back to a
// store as it goes. Recovery, standbys, checks and replay all use it.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/persistence"
)

// ErrNoBase means that the journal has been trimmed, and no snapshot that can be loaded is old enough.
var ErrNoBase = errors.New("the journal's start has been trimmed, and no good snapshot stands in for it")

// Builder makes states from one journal. Each must be closed.
type Builder struct {
	Reader *persistence.Reader
	Core   broker.Config
	// NewStore returns an empty store. Without it, states are in memory.
	NewStore func() (table.Store, error)
	// HasRoom, if set, tells whether the store's disk can take so many bytes.
	HasRoom func(bytes int) bool
	// Progress, if set, hears how many bytes [Builder.Load] has read.
	Progress func(done, total uint64)
}

// OnScratch returns a builder whose states each keep to the caches' sizes. What is beyond them goes to a
// temporary folder in parent, or if that is empty in the system's folder for such things.
func OnScratch(reader *persistence.Reader, core broker.Config, parent string, caches memory.Caches) Builder {
	core.CacheBytes = caches.Rows
	return Builder{Reader: reader, Core: core, NewStore: func() (table.Store, error) {
		return diskstore.NewScratch(parent, int64(caches.Store)), nil
	}}
}

// Empty returns the state at the journal's start.
func (b Builder) Empty() (*State, error) {
	if b.NewStore == nil {
		return b.open(table.NewMemory())
	}
	store, err := b.NewStore()
	if err != nil {
		return nil, err
	}
	return b.open(store)
}

// open closes the store if it fails.
func (b Builder) open(store table.Store) (*State, error) {
	core, err := broker.Open(b.Core, store)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return &State{
		Broker:  core,
		Tail:    &index.Tail{},
		store:   store,
		hasRoom: b.HasRoom,
		bell:    make(chan struct{}, 1),
	}, nil
}

// Latest loads the newest of a history's snapshots that is good. If none is, it starts from
// nothing, provided that the journal has not been trimmed.
func (b Builder) Latest(ctx context.Context, history History) (*State, error) {
	bases := history.Snapshots
	if history.First <= 1 {
		bases = append([]*persistence.Snapshot{nil}, bases...)
	}
	var bad []string
	for _, snapshot := range slices.Backward(bases) {
		state, err := b.From(ctx, snapshot)
		if err == nil {
			state.Bad = bad
		}
		if !errors.Is(err, persistence.ErrBadSnapshot) {
			return state, err
		}
		b.Core.Logger.Warn("a snapshot is bad, so the one before is used", "problem", err)
		bad = append(bad, snapshot.Name)
	}
	return nil, ErrNoBase
}

// From loads a snapshot, or with nil starts from nothing.
func (b Builder) From(ctx context.Context, snapshot *persistence.Snapshot) (*State, error) {
	s, err := b.Empty()
	if err != nil || snapshot == nil {
		return s, err
	}
	s.Base = snapshot
	s.Tail = index.NewTail(snapshot.Cursor)
	s.Purged.Store(snapshot.Cursor.Sequence)
	err = b.thaw(ctx, s, snapshot)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (b Builder) thaw(ctx context.Context, s *State, snapshot *persistence.Snapshot) error {
	bad := func(problem error) error {
		return fmt.Errorf("%w %s: %w", persistence.ErrBadSnapshot, snapshot.Name, problem)
	}
	position := uint64(snapshot.Cursor.Position)
	err := pipeline(ctx, func(ctx context.Context, pass func(Decoded) error) error {
		return b.Reader.ReadSnapshot(ctx, snapshot, persistence.State, func(stored [][]byte) error {
			decoded, err := Decode(persistence.Record{First: snapshot.Cursor.Position, Entries: stored})
			if err != nil {
				return bad(err)
			}
			return pass(decoded)
		})
	}, func(part Decoded) error {
		err := s.Thaw(position, part.Entries)
		if err == nil || errors.Is(err, broker.ErrUnknownEvent) || errors.Is(err, table.ErrStore) {
			return err
		}
		return bad(err)
	})
	if err == nil && s.Broker.Position() != position {
		return bad(errors.New("it holds no state"))
	}
	return err
}
