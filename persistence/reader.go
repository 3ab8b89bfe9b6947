package persistence

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
)

// Reader reads a journal and its snapshots, and checks all that it reads. It is safe for concurrent
// use.
type Reader struct {
	// Contents gives the same as bytes, unchecked.
	Contents Contents
	// Tail is optional, and set before the reader is used.
	Tail     TailIndex
	markFile string
	log      *slog.Logger

	mutex sync.Mutex
	// manifests holds those that have been read, by name. They never change.
	manifests map[string]*Snapshot
}

// NewReader returns a reader. Without a high-water mark, whose path is optional, it cannot notice
// that the journal has lost its end. A nil log means [slog.Default].
func NewReader(contents Contents, markFile string, log *slog.Logger) *Reader {
	return &Reader{Contents: contents, markFile: markFile, log: cmp.Or(log, slog.Default())}
}

// Extent tells which records there are.
func (r *Reader) Extent(ctx context.Context) (Extent, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	extent, err := r.Contents.Extent(ctx)
	if err != nil {
		return Extent{}, fmt.Errorf("find the end of the journal: %w", err)
	}
	return extent, nil
}

// Mark returns how far the journal is known to have come, or the zero cursor.
func (r *Reader) Mark() (Cursor, error) {
	mark, err := loadMark(r.markFile)
	return mark.Cursor, err
}

// Read passes each record after the cursor to each, in order, up to where the
// journal ended when Read was called. It returns the place after the last record
// that each accepted, with an error too.
//
// An error from each stops the reading and is returned as it is. A missing or
// altered record, or a journal that falls short of its high-water mark, gives a
// [DamageError]; a record from a newer Parley gives [ErrUnknownFormat], and one
// before the first that is kept [ErrTrimmed].
func (r *Reader) Read(ctx context.Context, after Cursor, each func(Record) error) (Cursor, error) {
	// The mark is read before the end, or a live writer could move it past that end.
	mark, err := loadMark(r.markFile)
	if err != nil {
		return after, err
	}
	if mark.exists && mark.Sequence == 0 {
		r.log.WarnContext(ctx, "the high-water mark is unreadable, so the end of the journal cannot be checked",
			"file", r.markFile)
	}
	reading := pass{Reader: r, mark: mark, cursor: after, each: each}
	err = reading.readToEnd(ctx)
	return reading.cursor, err
}

// ReadTo is like [Reader.Read], up to and with the record whose sequence is last.
func (r *Reader) ReadTo(ctx context.Context, after Cursor, last uint64, each func(Record) error) (Cursor, error) {
	reading := pass{Reader: r, cursor: after, each: each}
	err := reading.readTo(ctx, last)
	return reading.cursor, err
}

// Follow is like [Reader.Read], and goes on with records as they are appended. It returns only
// with an error, that of the context too.
func (r *Reader) Follow(ctx context.Context, after Cursor, each func(Record) error) (_ Cursor, err error) {
	for err == nil {
		after, err = r.Read(ctx, after, each)
		if err == nil {
			reading := pass{Reader: r, cursor: after, each: each}
			refused, failure := reading.scan(ctx, 0)
			after = reading.cursor
			err = cmp.Or(refused, ctx.Err(), failure)
		}
	}
	return after, err
}
