package persistence

import (
	"errors"
	"fmt"
)

var (
	// ErrFenced means that another writer has appended: the record was not
	// stored, and never will be.
	ErrFenced = errors.New("another writer leads the journal")
	// ErrOutcomeUnknown means that an append was given up. Its record may be
	// stored, now or later; the next [Journal.Lead] settles it.
	ErrOutcomeUnknown = errors.New("the journal did not confirm the append")
	// ErrTooLarge means that the entries exceed [Journal.MaxRecordBytes].
	// Nothing was sent.
	ErrTooLarge = errors.New("the entries do not fit in one record")
	// ErrClosed means that the writer, or the connection under it, is closed.
	ErrClosed = errors.New("the journal is closed")
	// ErrTrimmed means that the records asked for are older than any that is kept.
	ErrTrimmed = errors.New("that part of the journal has been trimmed")
	// ErrBadSnapshot means that a snapshot is unfinished, or has lost or changed a part.
	ErrBadSnapshot = errors.New("bad snapshot")
	// ErrRestoring means that the journal is being restored or repaired, or that this was cut off.
	ErrRestoring = errors.New("the rebuilding of this journal has not finished")
	// ErrUnfit means that a stream is set up in a way that could lose records.
	ErrUnfit = errors.New("the stream is unfit for a journal")
	// ErrUnknownFormat means that a newer Parley wrote the data, which is intact.
	ErrUnknownFormat = errors.New("a newer Parley is needed to read format")
)

// DamageError says that the journal has lost or changed something it had stored.
type DamageError struct {
	// LastGood is the place up to which the chain was whole.
	LastGood Cursor
	// Problem is what was found after it.
	Problem string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("the journal is damaged after position %d: %s",
		e.LastGood.Position, e.Problem)
}

func damage(lastGood Cursor, format string, args ...any) error {
	return &DamageError{LastGood: lastGood, Problem: fmt.Sprintf(format, args...)}
}
