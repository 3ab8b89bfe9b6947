package persistence

import (
	"encoding/binary"
	"slices"
)

// Batch gathers the entries of one record, which are encoded straight into it. The zero value is empty.
type Batch struct {
	// record is room for the header, and then the entries as they are stored.
	record []byte
	count  int
	bytes  int
}

// Add returns the place for one more entry, which must be filled before the next call.
func (b *Batch) Add(size int) []byte {
	b.grow(binary.MaxVarintLen64 + size)
	b.record = binary.AppendUvarint(b.record, uint64(size)) //nolint:gosec // A size is never negative.
	start := len(b.record)
	b.record = b.record[:start+size]
	b.count++
	b.bytes += size
	return b.record[start:]
}

// Join adds a copy of another batch's entries.
func (b *Batch) Join(later *Batch) {
	entries := later.plain()[headerBytes:]
	b.grow(len(entries))
	b.record = append(b.record, entries...)
	b.count += later.count
	b.bytes += later.bytes
}

// grow makes room for more bytes between the header and the checksum.
func (b *Batch) grow(more int) {
	b.record = slices.Grow(b.record, headerBytes+more+checksumBytes)[:max(len(b.record), headerBytes)]
}

// Len returns the number of entries.
func (b *Batch) Len() int { return b.count }

// Bytes returns the sum of the entries' sizes.
func (b *Batch) Bytes() int { return b.bytes }

// Room returns how much of [Journal.MaxRecordBytes] the batch takes.
func (b *Batch) Room() int { return b.bytes + b.count*EntryOverheadBytes }

// Entries returns the entries, which last until the batch changes.
func (b *Batch) Entries() [][]byte {
	entries, _ := splitEntries(b.plain()[headerBytes:]) // Add has framed them.
	return entries
}

// Reset empties the batch, and keeps its memory unless that is much.
func (b *Batch) Reset() { *b = Batch{record: reuse(b.record)} }

// plain returns the record without compression or checksum. Its header is yet to be written.
func (b *Batch) plain() []byte {
	b.grow(0)
	return b.record
}

func batchOf(entries [][]byte) *Batch {
	batch := &Batch{}
	for _, entry := range entries {
		copy(batch.Add(len(entry)), entry)
	}
	return batch
}

// reuse empties a buffer. One huge record must not hold its memory for good.
func reuse(buffer []byte) []byte {
	const maxKeptBytes = 4 << 20
	if len(buffer) > maxKeptBytes {
		return nil
	}
	return buffer[:0]
}
