package persistence

import (
	"context"
	"fmt"
	"iter"
)

// Selection is an unbroken stretch of history.
type Selection struct {
	// Snapshots are oldest first.
	Snapshots []*Snapshot
	// Start is the cursor of the first of them, or the zero cursor.
	Start Cursor
	// Last is the sequence of the last record.
	Last uint64
	// TailIndex, if set, gives a backup the pages of a [TailIndex], each with the sequence that asks for it.
	TailIndex iter.Seq2[uint64, [][]byte]
}

// destination takes a copy of records and snapshots, in order.
type destination interface {
	addRecord(ctx context.Context, sequence uint64, record []byte) error
	PutPart(ctx context.Context, snapshot string, part int, data []byte) error
}

// copyTo checks all that it copies, and returns where the copy ends. It goes by age, to keep ahead
// of trimming.
func (r *Reader) copyTo(ctx context.Context, to destination, selection Selection) (at Cursor, err error) {
	at = selection.Start
	copyRecords := func(last uint64) (err error) {
		at, err = r.ReadTo(ctx, at, last, func(record Record) error {
			return to.addRecord(ctx, record.End.Sequence, record.Stored)
		})
		return err
	}
	for _, snapshot := range selection.Snapshots {
		if err := copyRecords(snapshot.Cursor.Sequence); err != nil {
			return at, err
		}
		if at != snapshot.Cursor {
			return at, fmt.Errorf("%w %s: it belongs to another history", ErrBadSnapshot, snapshot.Name)
		}
		count := snapshot.partCount()
		for step := range count {
			part := (step + 1) % count // The manifest comes last.
			sealed, _, err := r.part(ctx, snapshot.Name, part)
			if err == nil {
				err = to.PutPart(ctx, snapshot.Name, part, sealed)
			}
			if err != nil {
				return at, err
			}
		}
	}
	err = copyRecords(selection.Last)
	return at, err
}
