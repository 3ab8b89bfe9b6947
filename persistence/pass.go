package persistence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// pass is one reading along the chain.
type pass struct {
	*Reader
	mark   mark
	cursor Cursor
	each   func(Record) error
}

// fewRecords are quicker to load one by one than to scan, which also needs a cluster's meta leader.
const fewRecords = 8

func (r *pass) readToEnd(ctx context.Context) error {
	extent, err := r.Extent(ctx)
	if err != nil {
		return err
	}
	if extent.Last < r.cursor.Sequence {
		return damage(r.cursor, "its stream ends at record %d, but record %d was read before",
			extent.Last, r.cursor.Sequence)
	}
	if err := r.checkMark(r.cursor); err != nil {
		return err
	}
	if err := r.readTo(ctx, extent.Last); err != nil {
		return err
	}
	switch {
	case extent.Last < r.mark.Sequence:
		return damage(r.cursor, "it ends at record %d, but %s shows that it had reached record %d and position %d",
			extent.Last, r.markFile, r.mark.Sequence, r.mark.Position)
	case extent.Last == 0 && r.mark.exists:
		return damage(r.cursor, "it is empty, but %s shows that it had records", r.markFile)
	}
	return nil
}

func (r *pass) readTo(ctx context.Context, last uint64) error {
	// Each round gains a record or fails, so no state of the store can make it spin.
	for loads := 1; r.cursor.Sequence < last; {
		for range min(uint64(loads), last-r.cursor.Sequence) {
			if err := r.loadNext(ctx); err != nil {
				return err
			}
		}
		before := r.cursor.Sequence
		if last-before <= fewRecords {
			continue
		}
		// A cluster that is electing can load records and not scan them, so only loads may fail.
		if refused, _ := r.scan(ctx, last); refused != nil {
			return refused
		}
		loads = min(64*loads, 1<<12)
		if r.cursor.Sequence > before {
			loads = 1
		}
	}
	return nil
}

// scan reads up to record last, or to the first one that does not arrive.
func (r *pass) scan(ctx context.Context, last uint64) (refused, failure error) {
	span := Span{First: r.cursor.Sequence + 1, Last: last}
	failure = r.Contents.Scan(ctx, span, func(sequence uint64, data []byte) bool {
		if sequence != r.cursor.Sequence+1 {
			return false
		}
		refused = r.accept(data)
		return refused == nil && sequence != last
	})
	return refused, failure
}

// loadNext asks for the record that a scan did not bring, which tells a hole in
// the store from a delivery lost on the way.
func (r *pass) loadNext(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sequence := r.cursor.Sequence + 1
	data, err := r.Contents.Load(ctx, sequence)
	if errors.Is(err, ErrAbsent) {
		return r.explainAbsence(ctx, sequence)
	}
	if err != nil {
		return fmt.Errorf("read the journal after position %d: %w", r.cursor.Position, err)
	}
	return r.accept(data)
}

// explainAbsence tells a trim, which always leaves a snapshot in the place of what it takes, from damage.
func (r *pass) explainAbsence(ctx context.Context, sequence uint64) error {
	extent, err := r.Extent(ctx)
	if err == nil && sequence < extent.First {
		var snapshots []*Snapshot
		snapshots, _, err = r.Snapshots(ctx)
		if len(snapshots) > 0 && snapshots[len(snapshots)-1].Cursor.Sequence+1 >= extent.First {
			return ErrTrimmed
		}
	}
	return cmp.Or(err, damage(r.cursor, "record %d is missing or unreadable", sequence))
}

func (r *pass) accept(data []byte) error {
	record, err := decodeRecord(data, r.cursor)
	if errors.Is(err, ErrUnknownFormat) {
		return fmt.Errorf("read the journal after position %d: %w", r.cursor.Position, err)
	}
	if err != nil {
		return damage(r.cursor, "record %d is bad: %v", r.cursor.Sequence+1, err)
	}
	if err := r.checkMark(record.End); err != nil {
		return err
	}
	if err := r.each(record); err != nil {
		return err
	}
	r.cursor = record.End
	return nil
}

// checkMark notices a chain that is whole, but is not the one that was written here.
func (r *pass) checkMark(place Cursor) error {
	if place.Sequence == r.mark.Sequence && place != r.mark.Cursor {
		return damage(r.cursor, "record %d is not the one noted in %s, so the two belong to different histories",
			place.Sequence, r.markFile)
	}
	return nil
}
