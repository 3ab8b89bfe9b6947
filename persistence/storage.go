package persistence

import (
	"context"
	"errors"
)

// Contents is what a journal has stored, as bytes: records numbered from 1, and snapshots in parts
// numbered from 0. It is JetStream, a [Backup], or a running broker that is asked over NATS.
type Contents interface {
	// Extent tells which records there are.
	Extent(ctx context.Context) (Extent, error)
	// Load returns one record, or [ErrAbsent].
	Load(ctx context.Context, sequence uint64) ([]byte, error)
	// Scan is the fast way to read. It passes records to each, in order, until each returns false.
	// It may skip records and stop early, and must stop if no more arrive.
	Scan(ctx context.Context, span Span, each func(sequence uint64, record []byte) bool) error
	// SnapshotNames returns the names of snapshots, whole or not.
	SnapshotNames(ctx context.Context) ([]string, error)
	// Part returns one part of a snapshot, or [ErrAbsent].
	Part(ctx context.Context, snapshot string, part int) ([]byte, error)
}

// Storage is [Contents] that can be changed. [Open] supplies JetStream; a simulation can give [New]
// one that loses, delays and repeats appends. The caller reuses the bytes that it passes.
type Storage interface {
	Contents
	// Append stores record durably as number sequence, provided that the records end just before
	// it, and otherwise returns [ErrWrongSequence]. Any other error leaves the outcome open, and
	// [ErrClosed] says not to try again.
	Append(ctx context.Context, sequence uint64, record []byte) error
	// Trim makes first the first record. It may return [ErrMore] before those before it are all removed.
	Trim(ctx context.Context, first uint64) error
	// PutPart stores one part of a snapshot durably.
	PutPart(ctx context.Context, snapshot string, part int, data []byte) error
	// DeleteSnapshot removes a snapshot. Any of its parts may be back after a crash: JetStream does not
	// note what it purges from a block that it empties, though it may have to keep that block. It may
	// return [ErrMore].
	DeleteSnapshot(ctx context.Context, snapshot string) error
	// MaxBytes returns the size of the largest record or part.
	MaxBytes() int
}

// Extent is how much a journal holds.
type Extent struct {
	// First is the sequence of the first record that has not been trimmed.
	First uint64
	// Last is that of the last record appended, 0 if there is none.
	Last uint64
	// Bytes is the size of the records.
	Bytes uint64
	// Trimming tells that records before First have yet to be removed. Bytes counts them.
	Trimming bool
}

// Span picks records for a scan.
type Span struct {
	// First and Last are sequences. With Last 0, the scan waits for records as they are appended.
	First, Last uint64
	// Bytes, if set, is about how much the scan needs.
	Bytes int
}

var (
	// ErrWrongSequence is the refusal of an append that is not at the end.
	ErrWrongSequence = errors.New("the stream does not end where the append expects")
	// ErrAbsent is the answer for a record or part that is not there.
	ErrAbsent = errors.New("it is not stored")
	// ErrMore tells that one step of a removal is done, and asks for the same call again.
	ErrMore = errors.New("there is more to remove")
)
