package rebuild

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// State is a broker with its store and its place in the journal. One goroutine at a time drives it: first
// with records, and then perhaps as an engine.
type State struct {
	Broker *broker.Broker
	// Base is the snapshot that it started from, or nil.
	Base *persistence.Snapshot
	// Resumed is where its store stood, if it started from that. What lies before was not read.
	Resumed persistence.Cursor
	// Tail covers the records since the last snapshot. Its End is where to go on.
	Tail *index.Tail
	// Bad names the later snapshots that could not be loaded.
	Bad []string
	// Spoiled tells that the rows are not those of any place in the journal: a record was applied only
	// in part, or one that the broker made was not stored.
	Spoiled bool
	// Purged is a record up to which nothing that was deleted is left in the store's files. Whoever
	// purges them moves it, and it is saved with the rows.
	Purged atomic.Uint64

	store   table.Store
	hasRoom func(bytes int) bool
	// applying lets another goroutine call Tend between two records.
	applying sync.Mutex
	bell     chan struct{}
	writeBacks
}

// Thaw takes entries of a snapshot at a position.
func (s *State) Thaw(position uint64, entries []*events.Entry) error {
	return s.afterLooseEntries(s.Broker.Thaw(position, entries))
}

// Replay takes entries without their record. The tail stays where it is, and no later start can
// use the store.
func (s *State) Replay(entries []*events.Entry) error {
	return s.afterLooseEntries(s.Broker.Replay(entries))
}

// afterLooseEntries follows entries that came without their record. A write-back of those has no checkpoint.
func (s *State) afterLooseEntries(err error) error {
	if err != nil {
		s.Spoiled = true
		return err
	}
	if w := s.BeginWriteBack(); w != nil {
		w.start(nil, checkpoint{})
	}
	return s.Err()
}

// Apply takes the next record.
func (s *State) Apply(record persistence.Record) error {
	decoded, err := Decode(record)
	if err != nil {
		return err
	}
	return s.ApplyDecoded(decoded)
}

// ApplyDecoded is [State.Apply] for a record that has been decoded.
func (s *State) ApplyDecoded(record Decoded) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	if err := s.Broker.Replay(record.Entries); err != nil {
		s.Spoiled = true
		return err
	}
	s.Tail.Add(record.Entries, record.Bytes, record.End)
	return s.writeBackIfDue()
}

// Advance applies all that a reading brings, from where the state stands.
func (s *State) Advance(ctx context.Context, read Reading) error {
	return Each(ctx, read, s.Tail.End, s.ApplyDecoded)
}

// Tend begins a write-back that is wanted while no records come. Another goroutine may be applying them.
func (s *State) Tend() error {
	if !s.applying.TryLock() {
		return s.Err()
	}
	defer s.applying.Unlock()
	return s.writeBackIfDue()
}

func (s *State) writeBackIfDue() error {
	if s.Spoiled {
		return s.Err()
	}
	if w := s.BeginWriteBack(); w != nil {
		w.Confirm(s.Tail.End)
	}
	return s.Err()
}

// Save writes back all that is unwritten, so that the next start has no records to apply. It leaves a
// state that is spoiled as it is. Nothing may be driving the state.
func (s *State) Save() error {
	s.storing.Wait()
	s.WantWriteBack()
	_ = s.writeBackIfDue() // Err returns its error below.
	s.storing.Wait()
	return s.Err()
}

// Close closes the store. What has not been written back is dropped.
func (s *State) Close() error {
	s.Fail(fmt.Errorf("%w: it is closed", table.ErrStore))
	err := s.store.Close()
	s.storing.Wait()
	return err
}
