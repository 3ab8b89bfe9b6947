// Package table holds the broker's state as rows: some in memory, as plain structs, and the rest in
// a [Store]. Which are where never shows.
//
// A table notes a row as it was before its first change, so nobody writes an undo. For that, and
// because rows are copied to be written back, what a row points to must never change.
//
// A store that fails makes a read panic with an error that wraps [ErrStore]. The rows are then unusable.
package table

import (
	"errors"
	"fmt"
)

// NoCache is the limit at which every change is written back, and nothing stays in memory.
const NoCache = 1

// Set is the tables that share a store and a cache, and change together. Only one goroutine at a
// time may use it.
type Set struct {
	reader Reader
	// store is nil in a set that is only read.
	store   Store
	members []member
	header  header
	indexes indexes
	stats   Stats

	// change numbers the open change, and is 0 between changes.
	change, lastChange uint64
	// changed are the members that have something to undo.
	changed []member
	// mayLack is set once a row may be in the store alone.
	mayLack bool
	// wanting are the tables that have rows to load; see [Set.Preload].
	wanting []loader

	// cleanBytes is the memory of rows that may be evicted, and dirtyBytes that of the rows which the
	// next write-back will take.
	cleanBytes, dirtyBytes int
	dirtyRows              int
	writing                *WriteBack
}

// member is a table or a cell.
type member interface {
	// endChange forgets the noted rows or, with undo, puts them back.
	endChange(undo bool)
	// unwritten returns what encodes the changes since the last write-back, on any goroutine. If they
	// are to be written, finish is called once the store has them.
	unwritten(toWrite bool) (encode func(*encoder), finish func())
	// evict looks at a share of the rows, and drops those that have not been used since the last look.
	// It reports whether it has more that it could drop.
	evict() bool
}

// header is what a set stores about itself, under the first key.
type header struct {
	// lastID is that of the latest page or index.
	lastID ID
	// rows counts those of each member.
	rows []int
}

var headerKey = []byte{0}

func (h *header) fields(c *Codec) {
	Number(c, &h.lastID)
	Slice(c, &h.rows, NumberFields)
}

// Stats tell how the cache is doing.
type Stats struct {
	Memory, Limit                    int
	Hits, Misses, Evictions, Written uint64
}

// Open returns a set on a store. Its members must be made at once, and always in the same order.
// The limit is in bytes of memory; 0 means none.
func Open(store Store, limit int) *Set {
	s := Read(store)
	s.store = store
	s.mayLack = s.Rows() > 0
	s.stats.Limit = limit
	return s
}

// Read is like [Open] for a set that is never written back.
func Read(reader Reader) *Set {
	s := &Set{reader: reader}
	if stored := s.get(headerKey); stored != nil {
		decode(stored, &s.header, (*header).fields)
	}
	s.indexes = newIndexes(s)
	return s
}

func (s *Set) newID() ID {
	s.header.lastID++
	return s.header.lastID
}

// join adds a member, and returns the byte that starts its keys.
func (s *Set) join(m member) byte {
	s.members = append(s.members, m)
	for len(s.header.rows) <= len(s.members) {
		s.header.rows = append(s.header.rows, 0)
	}
	return byte(len(s.members))
}

// Begin opens a change, which [Set.Keep] or [Set.Undo] ends. What is done outside one is final.
func (s *Set) Begin() {
	s.lastChange++
	s.change = s.lastChange
}

// Keep makes the open change, if any, final.
func (s *Set) Keep() { s.endChange(false) }

// Undo takes the open change, if any, back.
func (s *Set) Undo() { s.endChange(true) }

func (s *Set) endChange(undo bool) {
	s.change = 0
	for _, m := range s.changed {
		m.endChange(undo)
	}
	s.changed = s.changed[:0]
}

// Grow tells that rows may have come to point to this many more bytes. They are measured only when
// they are written back.
func (s *Set) Grow(bytes int) { s.dirtyBytes += bytes }

// Tidy takes in a write-back that has finished, and evicts rows down to the limit. No row may be in use.
func (s *Set) Tidy() {
	s.pollWriteBack()
	for more := s.stats.Limit > 0; more && s.memory() > s.stats.Limit; {
		more = false
		for _, m := range s.members {
			more = m.evict() || more
		}
	}
}

// hasRoomToRead reports whether the current step may bring in rows that it only passes over.
func (s *Set) hasRoomToRead() bool {
	const overdraftShare = 16
	return s.store != nil && s.memory() <= s.stats.Limit+s.stats.Limit/overdraftShare
}

func (s *Set) isCrowded() bool { return s.stats.Limit > 0 && s.cleanBytes > s.stats.Limit/4 }

func (s *Set) memory() int {
	bytes := s.cleanBytes + s.dirtyBytes
	if s.writing != nil {
		bytes += s.writing.bytes
	}
	return bytes
}

// Stats returns the present figures.
func (s *Set) Stats() Stats {
	stats := s.stats
	stats.Memory = s.memory()
	return stats
}

// Rows counts those of all tables.
func (s *Set) Rows() (count int) {
	for _, rows := range s.header.rows {
		count += rows
	}
	return count
}

func (s *Set) get(key []byte) []byte {
	s.stats.Misses++
	stored, err := s.reader.Get(key)
	if err != nil {
		fail(err)
	}
	return stored
}

func (s *Set) scan(from, to []byte, each func(key, value []byte) bool) {
	s.stats.Misses++
	if err := s.reader.Scan(from, to, each); err != nil {
		fail(err)
	}
}

func fail(cause error) {
	if errors.Is(cause, ErrStore) {
		panic(cause)
	}
	panic(fmt.Errorf("%w: %w", ErrStore, cause))
}
