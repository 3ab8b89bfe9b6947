package table

import (
	"bytes"
	"slices"
)

// Freeze returns all rows as they are now, for [Read] on another goroutine. No change may be open.
func (s *Set) Freeze() Snapshot {
	frozen := s.store.Snapshot()
	// The store may or may not have these yet.
	if s.writing != nil {
		frozen = &overlay{frozen, s.writing.rows}
	}
	rows, _ := s.unwritten(false)
	return &overlay{frozen, rows}
}

// overlay is a snapshot with changes laid over it.
type overlay struct {
	Snapshot
	// changes are in the order of their keys.
	changes func() []storedRow
}

func (o *overlay) changesFrom(key []byte) (changes []storedRow, found bool) {
	all := o.changes()
	byKey := func(row storedRow, key []byte) int { return bytes.Compare(row.key, key) }
	index, found := slices.BinarySearchFunc(all, key, byKey)
	return all[index:], found
}

func (o *overlay) Get(key []byte) ([]byte, error) {
	if changes, found := o.changesFrom(key); found {
		return bytes.Clone(changes[0].value), nil
	}
	return o.Snapshot.Get(key)
}

func (o *overlay) Scan(from, to []byte, each func(key, value []byte) bool) error {
	changes, _ := o.changesFrom(from)
	wanted := true
	passChangesBefore := func(key []byte) {
		for ; wanted && len(changes) > 0 && bytes.Compare(changes[0].key, key) < 0; changes = changes[1:] {
			wanted = changes[0].value == nil || each(changes[0].key, changes[0].value)
		}
	}
	err := o.Snapshot.Scan(from, to, func(key, value []byte) bool {
		passChangesBefore(key)
		changed := len(changes) > 0 && bytes.Equal(changes[0].key, key)
		if wanted && !changed {
			wanted = each(key, value)
		}
		return wanted
	})
	if err == nil {
		passChangesBefore(to)
	}
	return err
}
