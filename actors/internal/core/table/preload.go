package table

import (
	"fmt"
	"slices"
)

// loader is a table that has rows to load.
type loader interface {
	loadWanted()
}

// Preload brings rows into memory many at a time, which costs far less than one by one. The function
// names them with [Table.Want]. It is called until none is lacking, so it can go from one row to the next.
func (s *Set) Preload(want func()) {
	for s.Lacks(want) {
		for _, t := range s.wanting {
			t.loadWanted()
		}
		s.wanting = s.wanting[:0]
	}
}

// Lacks reports whether a function wants a row that is not in memory. A [Set.Preload] must then follow.
func (s *Set) Lacks(want func()) bool {
	if !s.mayLack {
		return false
	}
	want()
	return len(s.wanting) > 0
}

// Lookahead is how many items of a queue are worth loading the rows for, before their turn.
func (s *Set) Lookahead() int {
	// No row is this large, so they cannot flood the cache.
	const bytesForEach = 1 << 20
	const least, most = 4, 256
	return min(max(s.stats.Limit/bytesForEach, least), most)
}

func (t *cachedTable[K, V]) Want(key K) *V {
	s := t.slots[key]
	if s != nil && s.present {
		return &s.row
	}
	if s == nil && !t.isWhole() {
		if len(t.wanted) == 0 {
			t.set.wanting = append(t.set.wanting, t)
		}
		t.wanted = append(t.wanted, key)
	}
	return nil
}

func (t *cachedTable[K, V]) loadWanted() {
	keys := slices.DeleteFunc(t.wanted, func(key K) bool { return t.slots[key] != nil })
	t.wanted = nil
	if len(keys) == 0 {
		return
	}
	slices.SortFunc(keys, K.Compare)
	keys = slices.Compact(keys)
	stored := make([][]byte, len(keys))
	slots := make([]*slot[K, V], len(keys))
	for i, key := range keys {
		stored[i] = t.storedKey(key)
		slots[i] = t.spareSlot()
	}
	t.set.stats.Misses += uint64(len(keys))
	err := t.set.store.GetAll(stored, func(index int, value []byte) (err error) {
		defer func() {
			// It may run on another goroutine, where a panic would end the process.
			if reason := recover(); reason != nil {
				err = fmt.Errorf("%v", reason)
			}
		}()
		slots[index].fill(value, t.fields)
		return nil
	})
	if err != nil {
		fail(err)
	}
	for i, s := range slots {
		s.used = true
		t.place(s, keys[i])
	}
}
