// Package rebuild makes a broker's state from its snapshots and journal. Recovery, standbys, checks
// and replay all use it.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/index"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// State is a broker that is being rebuilt.
type State struct {
	Broker *broker.Broker
	// Base is the snapshot that it started from, or nil, and BaseWeight the work of loading that.
	Base       *persistence.Snapshot
	BaseWeight int
	// Tail covers the records that it has applied since. Its End is where to go on.
	Tail *index.Tail
	// Bad names the later snapshots that could not be loaded.
	Bad []string
	// Spoiled tells that a record was applied only in part.
	Spoiled bool
}

// ErrNoBase means that the journal has been trimmed, and no snapshot that can be loaded is old enough.
var ErrNoBase = errors.New("the journal's start has been trimmed, and no good snapshot stands in for it")

// Latest loads the newest of a history's snapshots that is good. If none is, it starts from
// nothing, provided that the journal has not been trimmed.
func Latest(ctx context.Context, reader *persistence.Reader, config broker.Config, history History) (*State, error) {
	var bad []string
	for _, snapshot := range slices.Backward(history.Snapshots) {
		state, err := From(ctx, reader, config, snapshot)
		if !errors.Is(err, persistence.ErrBadSnapshot) {
			if err == nil {
				state.Bad = bad
			}
			return state, err
		}
		config.Logger.Warn("a snapshot is bad, so the one before is used", "problem", err)
		bad = append(bad, snapshot.Name)
	}
	if history.First > 1 {
		return nil, ErrNoBase
	}
	return &State{Broker: broker.New(config), Tail: &index.Tail{}, Bad: bad}, nil
}

// From loads a snapshot, or with nil starts from nothing.
func From(ctx context.Context, reader *persistence.Reader, config broker.Config, snapshot *persistence.Snapshot) (*State, error) {
	s := &State{Broker: broker.New(config), Base: snapshot, Tail: &index.Tail{}}
	if snapshot == nil {
		return s, nil
	}
	s.Tail = index.NewTail(snapshot.Cursor)
	err := ahead(ctx, func(ctx context.Context, pass func(Decoded) error) error {
		return reader.ReadSnapshot(ctx, snapshot, persistence.State, func(stored [][]byte) error {
			decoded, err := Decode(persistence.Record{First: snapshot.Cursor.Position, Entries: stored})
			if err != nil {
				return fmt.Errorf("%w %s: %w", persistence.ErrBadSnapshot, snapshot.Name, err)
			}
			return pass(decoded)
		})
	}, func(part Decoded) error {
		s.BaseWeight += index.Weight(part.Entries, part.Bytes)
		err := s.Broker.Thaw(uint64(snapshot.Cursor.Position), part.Entries)
		if err != nil && !errors.Is(err, broker.ErrUnknownEvent) {
			return fmt.Errorf("%w %s: %w", persistence.ErrBadSnapshot, snapshot.Name, err)
		}
		return err
	})
	if err == nil && s.Broker.Position() != uint64(snapshot.Cursor.Position) {
		err = fmt.Errorf("%w %s: it holds no state", persistence.ErrBadSnapshot, snapshot.Name)
	}
	return s, err
}

// Decoded is the entries of one record.
type Decoded struct {
	// First is the position of Entries[0].
	First   uint64
	Entries []*events.Entry
	Bytes   int
	End     persistence.Cursor
}

// Decode reads a record's entries, which then share nothing with it.
func Decode(record persistence.Record) (Decoded, error) {
	decoded := Decoded{First: uint64(record.First), Entries: make([]*events.Entry, len(record.Entries)), End: record.End}
	for i, stored := range record.Entries {
		decoded.Entries[i], decoded.Bytes = &events.Entry{}, decoded.Bytes+len(stored)
		if err := decoded.Entries[i].UnmarshalVT(stored); err != nil {
			return decoded, fmt.Errorf("decode the entry at position %d: %w", decoded.First+uint64(i), err)
		}
	}
	return decoded, nil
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
	if err := s.Broker.Replay(record.Entries); err != nil {
		s.Spoiled = true
		return err
	}
	s.Tail.Add(record.Entries, record.Bytes, record.End)
	return nil
}

// Reading is [persistence.Reader.Read], or one of its kin.
type Reading func(ctx context.Context, after persistence.Cursor, each func(persistence.Record) error) (persistence.Cursor, error)

// Advance applies all that a reading brings, from where the state stands.
func (s *State) Advance(ctx context.Context, read Reading) error {
	return Each(ctx, read, s.Tail.End, s.ApplyDecoded)
}

// Each passes on the records of a reading, decoded on another goroutine. Those that were read
// before an error are passed on too.
func Each(ctx context.Context, read Reading, after persistence.Cursor, each func(Decoded) error) error {
	return ahead(ctx, func(ctx context.Context, pass func(Decoded) error) error {
		_, err := read(ctx, after, func(record persistence.Record) error {
			decoded, err := Decode(record)
			if err != nil {
				return err
			}
			return pass(decoded)
		})
		return err
	}, each)
}

// ahead lets produce run a little ahead of consume, which runs on the caller's goroutine.
func ahead(ctx context.Context, produce func(context.Context, func(Decoded) error) error, consume func(Decoded) error) error {
	// A record can be 32 MiB, so their number alone bounds too little.
	const depth, mostBytes = 8, 16 << 20
	room := semaphore.NewWeighted(mostBytes)
	weight := func(record Decoded) int64 { return int64(min(record.Bytes, mostBytes)) }
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan Decoded, depth)
	var producer errgroup.Group
	producer.Go(func() error {
		defer close(queue)
		return produce(ctx, func(next Decoded) error {
			if err := room.Acquire(ctx, weight(next)); err != nil {
				return err
			}
			select {
			case queue <- next:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for next := range queue {
		room.Release(weight(next))
		if err := consume(next); err != nil {
			cancel()
			_ = producer.Wait() // It has only been told to stop.
			return err
		}
	}
	return producer.Wait()
}
