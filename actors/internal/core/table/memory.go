package table

import (
	"bytes"
	"iter"
	"sync/atomic"

	"github.com/tidwall/btree"
)

// Memory is a [Store] without a disk, for tests and for states that are known to be small.
type Memory struct {
	// rows is replaced whole by each write, so readers need no lock.
	rows atomic.Pointer[btree.BTreeG[storedRow]]
}

type storedRow struct{ key, value []byte }

func (r storedRow) before(other storedRow) bool { return bytes.Compare(r.key, other.key) < 0 }

// NewMemory returns an empty store.
func NewMemory() *Memory {
	m := &Memory{}
	m.rows.Store(btree.NewBTreeGOptions(storedRow.before, btree.Options{NoLocks: true}))
	return m
}

// Get implements [Reader].
func (m *Memory) Get(key []byte) ([]byte, error) {
	row, _ := m.rows.Load().Get(storedRow{key: key})
	return bytes.Clone(row.value), nil
}

// GetAll implements [Store].
func (m *Memory) GetAll(keys [][]byte, found func(index int, value []byte) error) error {
	for i, key := range keys {
		row, present := m.rows.Load().Get(storedRow{key: key})
		if !present {
			continue
		}
		if err := found(i, row.value); err != nil {
			return err
		}
	}
	return nil
}

// Scan implements [Reader].
func (m *Memory) Scan(from, to []byte, each func(key, value []byte) bool) error {
	m.rows.Load().Ascend(storedRow{key: from}, func(row storedRow) bool {
		return bytes.Compare(row.key, to) < 0 && each(row.key, row.value)
	})
	return nil
}

// Write implements [Store].
func (m *Memory) Write(changes iter.Seq2[[]byte, []byte]) error {
	// Copy writes to the tree that it copies, which readers may be using, so it is given a stand-in.
	present := *m.rows.Load()
	next := present.Copy()
	for key, value := range changes {
		if value == nil {
			next.Delete(storedRow{key: key})
		} else {
			next.Set(storedRow{bytes.Clone(key), bytes.Clone(value)})
		}
	}
	m.rows.Store(next)
	return nil
}

// Snapshot implements [Store].
func (m *Memory) Snapshot() Snapshot { return m.Copy() }

// Copy returns another store with the same rows, in constant time.
func (m *Memory) Copy() *Memory {
	copied := &Memory{}
	copied.rows.Store(m.rows.Load())
	return copied
}

// Close implements [Store]. The rows stay.
func (*Memory) Close() error { return nil }
