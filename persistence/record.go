package persistence

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/s2"
)

// Position numbers the entries of a journal: 1, 2, 3 and so on.
type Position uint64

// Epoch numbers the writers of a journal: each takes a higher one, from 1.
type Epoch uint64

// Cursor is the place in the chain just after a record. The zero value is the
// start of the journal.
type Cursor struct {
	Sequence uint64   // of the record in the stream
	Position Position // of the last entry up to here
	Epoch    Epoch    // of the record
	Checksum uint32   // of the record, and through it of all before
}

// Record is what one append stored.
type Record struct {
	Epoch Epoch
	// First is the position of Entries[0].
	First Position
	// Entries is empty in a record that opens an epoch or confirms a writer. The
	// entries share one buffer, which is never reused: keeping one keeps it all.
	Entries [][]byte
	// End is the place after this record, from which a reader can go on.
	End Cursor
	// Stored is the whole record.
	Stored []byte
}

// EntryOverheadBytes is the most that framing adds to an entry in a record.
const EntryOverheadBytes = 4

const (
	// formatVersion is the one that is written.
	formatVersion = 5

	previousOffset = 1
	epochOffset    = 5
	writerOffset   = 13
	firstOffset    = 21
	packingOffset  = 29
	headerBytes    = 30
	checksumBytes  = 4

	plain, compressed = 0, 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal appends the checksum of data to it.
func seal(data []byte) (sealed []byte, checksum uint32) {
	checksum = crc32.Checksum(data, castagnoli)
	return binary.LittleEndian.AppendUint32(data, checksum), checksum
}

// unseal undoes seal. Data that is intact has at least its version byte.
func unseal(sealed []byte) (data []byte, checksum uint32, intact bool) {
	if len(sealed) <= checksumBytes {
		return nil, 0, false
	}
	data = sealed[:len(sealed)-checksumBytes]
	checksum = binary.LittleEndian.Uint32(sealed[len(data):])
	return data, checksum, checksum == crc32.Checksum(data, castagnoli)
}

// next is the cursor after a record that follows c.
func (c Cursor) next(epoch Epoch, entries int, checksum uint32) Cursor {
	return Cursor{
		Sequence: c.Sequence + 1,
		Position: c.Position + Position(entries), //nolint:gosec // A count is never negative.
		Epoch:    epoch,
		Checksum: checksum,
	}
}

// encoder makes records, in the batch's own memory or in a buffer that it reuses.
type encoder struct{ compressor }

// encode returns the record that follows after.
func (e *encoder) encode(after Cursor, epoch Epoch, writerID uint64, batch *Batch) ([]byte, Cursor) {
	record, packing := e.compress(batch.plain())
	record[0] = formatVersion
	binary.LittleEndian.PutUint32(record[previousOffset:], after.Checksum)
	binary.LittleEndian.PutUint64(record[epochOffset:], uint64(epoch))
	binary.LittleEndian.PutUint64(record[writerOffset:], writerID)
	binary.LittleEndian.PutUint64(record[firstOffset:], uint64(after.Position+1))
	record[packingOffset] = packing
	record, checksum := seal(record)
	return record, after.next(epoch, batch.Len(), checksum)
}

func appendEntry(buffer, entry []byte) []byte {
	return append(binary.AppendUvarint(buffer, uint64(len(entry))), entry...)
}

const cursorBytes = 28

func appendCursor(buffer []byte, cursor Cursor) []byte {
	buffer = binary.LittleEndian.AppendUint64(buffer, cursor.Sequence)
	buffer = binary.LittleEndian.AppendUint64(buffer, uint64(cursor.Position))
	buffer = binary.LittleEndian.AppendUint64(buffer, uint64(cursor.Epoch))
	return binary.LittleEndian.AppendUint32(buffer, cursor.Checksum)
}

func decodeCursor(data []byte) Cursor {
	return Cursor{
		Sequence: binary.LittleEndian.Uint64(data),
		Position: Position(binary.LittleEndian.Uint64(data[8:])),
		Epoch:    Epoch(binary.LittleEndian.Uint64(data[16:])),
		Checksum: binary.LittleEndian.Uint32(data[24:]),
	}
}

// decodeRecord decodes any bytes, and checks that they are the record that
// follows after.
func decodeRecord(sealed []byte, after Cursor) (Record, error) {
	data, checksum, intact := unseal(sealed)
	switch {
	case !intact:
		return Record{}, errors.New("its checksum is wrong")
	case !isKnownFormat(data[0]):
		return Record{}, fmt.Errorf("%w %d", ErrUnknownFormat, data[0])
	case len(data) < headerBytes:
		return Record{}, errors.New("its header is cut short")
	}
	previous := binary.LittleEndian.Uint32(data[previousOffset:epochOffset])
	epoch := Epoch(binary.LittleEndian.Uint64(data[epochOffset:writerOffset]))
	first := Position(binary.LittleEndian.Uint64(data[firstOffset:packingOffset]))
	switch {
	case previous != after.Checksum:
		return Record{}, errors.New("it is not chained to the record before")
	case epoch == 0 || epoch < after.Epoch:
		return Record{}, fmt.Errorf("its epoch %d cannot follow epoch %d", epoch, after.Epoch)
	case first != after.Position+1:
		return Record{}, fmt.Errorf("it starts at position %d", first)
	}
	unpack := splitEntries
	if data[packingOffset] != plain {
		unpack = decodeEntries
	}
	entries, err := unpack(data[headerBytes:])
	if err != nil {
		return Record{}, err
	}
	end := after.next(epoch, len(entries), checksum)
	return Record{Epoch: epoch, First: first, Entries: entries, End: end, Stored: sealed}, nil
}

func splitEntries(data []byte) ([][]byte, error) {
	var entries [][]byte
	for len(data) > 0 {
		length, width := binary.Uvarint(data)
		if width <= 0 || length > uint64(len(data[width:])) {
			return nil, fmt.Errorf("its entry %d is cut short", len(entries)+1)
		}
		data = data[width:]
		// The capacity is capped so that appending to one entry cannot overwrite the next.
		entries = append(entries, data[:length:length])
		data = data[length:]
	}
	return entries, nil
}

func decodeEntries(compressed []byte) ([][]byte, error) {
	if size, err := s2.DecodedLen(compressed); err != nil || size > MaxMessageBytes {
		return nil, errors.New("its length is wrong")
	}
	data, err := s2.Decode(nil, compressed)
	if err != nil {
		return nil, err
	}
	return splitEntries(data)
}

func isKnownFormat(version byte) bool { return 1 <= version && version <= formatVersion }
