package rebuild

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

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
	decoded := Decoded{
		First:   uint64(record.First),
		Entries: make([]*events.Entry, len(record.Entries)),
		End:     record.End,
	}
	for i, stored := range record.Entries {
		decoded.Entries[i] = &events.Entry{}
		decoded.Bytes += len(stored)
		if err := decoded.Entries[i].UnmarshalVT(stored); err != nil {
			return decoded, fmt.Errorf("decode the entry at position %d: %w", decoded.First+uint64(i), err)
		}
	}
	return decoded, nil
}

// Reading reads the records after a cursor, as [persistence.Reader.Read] does.
type Reading func(
	ctx context.Context, after persistence.Cursor, each func(persistence.Record) error,
) (persistence.Cursor, error)

// ReadingTo returns a reading that ends with the record whose sequence is last.
func ReadingTo(reader *persistence.Reader, last uint64) Reading {
	return func(
		ctx context.Context, after persistence.Cursor, each func(persistence.Record) error,
	) (persistence.Cursor, error) {
		return reader.ReadTo(ctx, after, last, each)
	}
}

// Each passes on the records of a reading, decoded on another goroutine. Those that were read
// before an error are passed on too.
func Each(ctx context.Context, read Reading, after persistence.Cursor, each func(Decoded) error) error {
	return pipeline(ctx, func(ctx context.Context, pass func(Decoded) error) error {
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

// pipeline lets produce run a little ahead of consume, which runs on the caller's goroutine.
func pipeline(
	ctx context.Context, produce func(context.Context, func(Decoded) error) error, consume func(Decoded) error,
) error {
	// A record can be 32 MiB, so their number alone bounds too little.
	const depth, mostBytes = 8, 16 << 20
	queuedBytes := semaphore.NewWeighted(mostBytes)
	weight := func(record Decoded) int64 { return int64(min(record.Bytes, mostBytes)) }
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan Decoded, depth)
	var producer errgroup.Group
	producer.Go(func() error {
		defer close(queue)
		return produce(ctx, func(next Decoded) error {
			if err := queuedBytes.Acquire(ctx, weight(next)); err != nil {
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
		queuedBytes.Release(weight(next))
		if err := consume(next); err != nil {
			cancel()
			_ = producer.Wait() // It has only been told to stop.
			return err
		}
	}
	return producer.Wait()
}
