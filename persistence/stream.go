package persistence

import (
	"context"
	"errors"
)

// Stream is all that a journal needs of its storage: records numbered from 1.
// [Open] supplies JetStream; a simulation can give [New] a stream that loses,
// delays and repeats appends.
type Stream interface {
	// Append stores record durably as number sequence, provided that the stream
	// ends just before it, and otherwise returns [ErrWrongSequence]. Any other
	// error leaves the outcome open, and [ErrClosed] says not to try again. The
	// caller reuses record afterwards.
	Append(ctx context.Context, sequence uint64, record []byte) error
	// Load returns one record, or [ErrNoRecord].
	Load(ctx context.Context, sequence uint64) ([]byte, error)
	// Last returns the sequence of the last record appended, 0 if there is none.
	Last(ctx context.Context) (uint64, error)
	// Scan is the fast way to read. It passes records to each, in order from
	// sequence first, until each returns false. It may skip records and stop
	// early, and must stop if no more arrive.
	Scan(ctx context.Context, first uint64, each func(sequence uint64, record []byte) bool) error
	// MaxBytes returns the size of the largest record that Append takes.
	MaxBytes() int
}

var (
	// ErrWrongSequence is a [Stream]'s refusal of an append that is not at its end.
	ErrWrongSequence = errors.New("the stream does not end where the append expects")
	// ErrNoRecord is a [Stream]'s answer for a sequence that it does not hold.
	ErrNoRecord = errors.New("the stream has no such record")
)
