package persistence

import (
	"slices"

	"github.com/klauspost/compress/s2"
)

const (
	// worthCompressingBytes is about where entries start to repeat each other.
	worthCompressingBytes = 1 << 10
	// Compression that saves less than one part in leastSavingParts costs more, here and in each reader,
	// than the copying, hashing and writing that it spares.
	leastSavingParts = 8
	// After such a record, restFactor times as much is stored untried, up to maxRestBytes.
	restFactor   = 16
	maxRestBytes = 16 << 20
)

// compressor compresses records while that pays.
type compressor struct {
	buffer []byte
	// restBytes is how much more it passes over.
	restBytes int
}

// compress takes a record whose header is yet to be written, and returns the one to store.
func (c *compressor) compress(record []byte) (_ []byte, packing byte) {
	entries := record[headerBytes:]
	c.buffer = reuse(c.buffer)
	c.restBytes = max(0, c.restBytes-len(entries))
	if len(entries) < worthCompressingBytes || c.restBytes > 0 {
		return record, plain
	}
	c.buffer = slices.Grow(c.buffer, headerBytes+s2.MaxEncodedLen(len(entries))+checksumBytes)
	size := len(s2.Encode(c.buffer[headerBytes:cap(c.buffer)], entries))
	c.buffer = c.buffer[:headerBytes+size]
	if len(entries)-size < len(entries)/leastSavingParts {
		c.restBytes = min(restFactor*len(entries), maxRestBytes)
		return record, plain
	}
	return c.buffer, compressed
}
