package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
)

// pollInterval is how often a reader that has caught up looks for more.
const pollInterval = 100 * time.Millisecond

// Contents is the [persistence.Contents] of a running broker.
type Contents struct {
	Admin *client.Admin
	// Hold keeps history from being trimmed while it is being read.
	Hold bool
}

// Extent implements [persistence.Contents].
func (c Contents) Extent(ctx context.Context) (persistence.Extent, error) {
	extent, err := c.Admin.Extent(ctx, messages.StoreQuery{})
	if err != nil {
		return persistence.Extent{}, err
	}
	return persistence.Extent{First: extent.First, Last: extent.Last, Bytes: extent.Bytes}, nil
}

// SnapshotNames implements [persistence.Contents].
func (c Contents) SnapshotNames(ctx context.Context) ([]string, error) {
	extent, err := c.Admin.Extent(ctx, messages.StoreQuery{Snapshots: true, Hold: c.Hold})
	if err != nil {
		return nil, err
	}
	return extent.Snapshots, nil
}

// Load implements [persistence.Contents].
func (c Contents) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	return c.readOne(ctx, messages.StoreRead{First: sequence})
}

// Part implements [persistence.Contents].
func (c Contents) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	return c.readOne(ctx, messages.StoreRead{Snapshot: snapshot, Part: part})
}

// IndexAfter implements [persistence.TailIndex].
func (c Contents) IndexAfter(ctx context.Context, sequence uint64, brief bool) (page [][]byte, _ error) {
	answer, err := c.read(ctx, messages.StoreRead{First: sequence + 1, Index: true, Brief: brief})
	for stretch, rest, whole := unframe(answer); whole; stretch, rest, whole = unframe(rest) {
		page = append(page, stretch)
	}
	return page, err
}

// Scan implements [persistence.Contents].
func (c Contents) Scan(ctx context.Context, span persistence.Span, each func(uint64, []byte) bool) error {
	const patience = time.Minute
	if span.Last == 0 {
		background.Pause(ctx, pollInterval)
	}
	for span.First <= span.Last {
		asking, cancel := context.WithTimeout(ctx, patience)
		rest, err := c.read(asking, messages.StoreRead{First: span.First, Last: span.Last})
		cancel()
		if errors.Is(err, persistence.ErrAbsent) {
			return nil
		}
		if err != nil {
			return err
		}
		record, rest, whole := unframe(rest)
		if !whole {
			return nil // It is too large for one answer, and the reader will load it.
		}
		for ; whole; record, rest, whole = unframe(rest) {
			if !each(span.First, record) {
				return nil
			}
			span.First++
		}
	}
	return nil
}

func (c Contents) readOne(ctx context.Context, read messages.StoreRead) ([]byte, error) {
	var answer []byte
	for ; ; read.Offset = uint64(len(answer)) {
		more, err := c.read(ctx, read)
		if err != nil {
			return nil, err
		}
		if answer == nil {
			// Most come whole, and need no copy.
			answer = more
		} else {
			answer = append(answer, more...)
		}
		if content, _, whole := unframe(answer); whole {
			return content, nil
		}
		if len(more) == 0 || len(answer) > 2*persistence.MaxMessageBytes {
			return nil, errors.New("the broker's answer is malformed")
		}
	}
}

func (c Contents) read(ctx context.Context, read messages.StoreRead) ([]byte, error) {
	read.Hold = c.Hold
	answer, err := c.Admin.Stored(ctx, read)
	if errors.Is(err, messages.NotFound) {
		return nil, persistence.ErrAbsent
	}
	return answer, err
}

func unframe(answer []byte) (content, rest []byte, whole bool) {
	length, width := binary.Uvarint(answer)
	if width <= 0 || length > uint64(len(answer)-width) {
		return nil, nil, false
	}
	end := width + int(length)
	return answer[width:end:end], answer[end:], true
}
