package persistence

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
)

// Holds reports whether the record that ends at a place is in the journal, and intact. Its checksum
// covers all before it, so whatever was made from the records up to that place was made from these.
func (r *Reader) Holds(ctx context.Context, place Cursor) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sealed, err := r.Contents.Load(ctx, place.Sequence)
	if errors.Is(err, ErrAbsent) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read record %d of the journal: %w", place.Sequence, err)
	}
	data, checksum, intact := unseal(sealed)
	if !intact || len(data) < headerBytes || checksum != place.Checksum {
		return false, nil
	}
	return Epoch(binary.LittleEndian.Uint64(data[epochOffset:writerOffset])) == place.Epoch, nil
}
