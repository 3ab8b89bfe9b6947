package table

import (
	"errors"
	"iter"
)

// ErrStore marks a failure of the store, or a row in it that cannot be read. The store is only a
// cache, so the cure is to throw it away and rebuild the state from the journal.
var ErrStore = errors.New("the state's store has failed")

// Reserved starts the keys that no table uses. They are for what is stored beside the rows, such as
// the place in the journal at which the rows stand.
const Reserved byte = 0xff

// Reader reads an ordered map of bytes.
type Reader interface {
	// Get returns a value that the caller may keep, or nil if the key is absent. No value is empty.
	Get(key []byte) ([]byte, error)
	// Scan passes on the rows from one key up to, but without, another, until each returns false.
	// What it passes on is valid only during that call, which must not use the reader.
	Scan(from, to []byte, each func(key, value []byte) bool) error
}

// Store holds the rows that have been written back. It is safe for concurrent use.
type Store interface {
	Reader
	// GetAll is many Gets, at less cost. The keys are in order. It calls found for those that have a row,
	// perhaps on several goroutines at once, with a value that is valid only during that call.
	GetAll(keys [][]byte, found func(index int, value []byte) error) error
	// Write makes all the changes or none, and they outlast a crash once it returns. They come in
	// the order of their keys, each key once, and are valid only until the next is drawn. A nil value
	// deletes. Only one Write runs at a time.
	Write(changes iter.Seq2[[]byte, []byte]) error
	// Snapshot returns the present rows, which later writes leave as they are.
	Snapshot() Snapshot
	// Close ends the use of the store, also by its snapshots, whose reads then fail.
	Close() error
}

// Snapshot is a store as it was at one moment.
type Snapshot interface {
	Reader
	Close() error
}
