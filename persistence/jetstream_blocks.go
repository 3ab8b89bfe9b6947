package persistence

import (
	"context"
	"strconv"
	"sync"
)

// blockReader is what a JetStream inside the process offers beside [Files]. It may pass on nothing.
type blockReader interface {
	ReadBlock(stream string, first uint64, each func(subject string, content []byte) bool)
}

// FromBlocks returns the same contents, read straight from JetStream's files where that is possible. It is for a reader
// of history, which picks a little here and there. The broker itself relies only on what JetStream gives it.
func (s *jetStream) FromBlocks() Contents {
	blocks, local := s.JetStream.(blockReader)
	if !local {
		return s
	}
	return &blockContents{jetStream: s, blocks: blocks, partOffsets: map[string]uint64{}}
}

// blockContents asks JetStream for whatever the files do not give.
type blockContents struct {
	*jetStream
	blocks blockReader

	mutex sync.Mutex
	// partOffsets has, by snapshot, the sequence of a part less its number. Parts are mostly stored in a row.
	partOffsets map[string]uint64
}

func (c *blockContents) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	if record := c.readOne(c.recordsConfig().Name, sequence, c.recordSubject()); record != nil {
		return record, nil
	}
	return c.jetStream.Load(ctx, sequence)
}

func (c *blockContents) Scan(ctx context.Context, span Span, each func(uint64, []byte) bool) error {
	if span.Last == 0 {
		return c.jetStream.Scan(ctx, span, each)
	}
	for wanted := true; wanted && span.First <= span.Last; {
		first := span.First
		c.blocks.ReadBlock(c.recordsConfig().Name, first, func(_ string, record []byte) bool {
			wanted = each(span.First, record)
			span.First++
			return wanted && span.First <= span.Last
		})
		if span.First == first {
			return c.jetStream.Scan(ctx, span, each)
		}
	}
	return nil
}

func (c *blockContents) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	// The manifest has the first number, but is stored last.
	if part <= manifestPart {
		return c.jetStream.Part(ctx, snapshot, part)
	}
	if offset, known := c.partOffset(snapshot); known {
		parity := parityOf(snapshot)
		subject := c.partSubject(parity, snapshot, strconv.Itoa(part))
		if data := c.readOne(c.snapshotsConfig(parity).Name, offset+uint64(part), subject); data != nil {
			return data, nil
		}
	}
	data, sequence, err := c.findPart(ctx, snapshot, part)
	if err == nil && sequence >= uint64(part) {
		c.notePartOffset(snapshot, sequence-uint64(part))
	}
	return data, err
}

// readOne returns nil unless the files have that message, with that subject.
func (c *blockContents) readOne(stream string, sequence uint64, subject string) (found []byte) {
	c.blocks.ReadBlock(stream, sequence, func(stored string, content []byte) bool {
		if stored == subject {
			found = content
		}
		return false
	})
	return found
}

func (c *blockContents) partOffset(snapshot string) (offset uint64, known bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	offset, known = c.partOffsets[snapshot]
	return offset, known
}

func (c *blockContents) notePartOffset(snapshot string, offset uint64) {
	const mostSnapshots = 64
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.partOffsets) >= mostSnapshots {
		clear(c.partOffsets)
	}
	c.partOffsets[snapshot] = offset
}
