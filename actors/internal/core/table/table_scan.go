package table

import (
	"bytes"
	"container/heap"
	"iter"
)

func (t *cachedTable[K, V]) Range(from, to K) iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		inRange := func(key K) bool { return key.Compare(from) >= 0 && key.Compare(to) < 0 }
		t.merge(t.storedRows(t.storedKey(from), t.storedKey(to)), t.createdKeys(inRange), yield)
	}
}

func (t *cachedTable[K, V]) From(from K) iter.Seq2[K, *V] {
	return func(yield func(K, *V) bool) {
		inRange := func(key K) bool { return key.Compare(from) >= 0 }
		t.merge(t.storedRows(t.storedKey(from), []byte{t.prefix + 1}), t.createdKeys(inRange), yield)
	}
}

func (t *cachedTable[K, V]) All() iter.Seq2[K, *V] {
	var first K
	return t.From(first)
}

// merge walks the store's rows together with those that it lacks. Memory has the last word on both.
func (t *cachedTable[K, V]) merge(stored iter.Seq[storedRow], created *keyHeap[K], yield func(K, *V) bool) {
	yieldResident := func(key K) bool {
		s := t.slots[key]
		return s == nil || !s.present || yield(key, &s.row)
	}
	var key K
	for next := range stored {
		key = key.parse(next.key[1:])
		for len(*created) > 0 && (*created)[0].Compare(key) <= 0 {
			if earlier := created.take(); earlier != key && !yieldResident(earlier) {
				return
			}
		}
		if t.slots[key] != nil {
			if !yieldResident(key) {
				return
			}
			continue
		}
		row := new(V)
		decode(next.value, row, t.fields)
		if !yield(key, row) {
			return
		}
	}
	for len(*created) > 0 {
		if !yieldResident(created.take()) {
			return
		}
	}
}

// storedRows reads the store in growing chunks, so that a short scan is cheap and none holds it open.
func (t *cachedTable[K, V]) storedRows(from, to []byte) iter.Seq[storedRow] {
	const firstChunkBytes, maxChunkBytes = 4 << 10, 256 << 10
	return func(yield func(storedRow) bool) {
		for chunkBytes, more := firstChunkBytes, t.Len() > 0; more; chunkBytes = min(2*chunkBytes, maxChunkBytes) {
			var chunk []storedRow
			left := chunkBytes
			t.set.scan(from, to, func(key, value []byte) bool {
				chunk = append(chunk, storedRow{bytes.Clone(key), bytes.Clone(value)})
				left -= len(key) + len(value)
				return left > 0
			})
			for _, row := range chunk {
				if !yield(row) {
					return
				}
			}
			more = left <= 0
			if more {
				from = chunk[len(chunk)-1].key
				from = append(from, 0)
			}
		}
	}
}

// createdKeys returns those that the store may lack. They are ordered only when a scan needs them,
// so that requests keep no ordered index.
func (t *cachedTable[K, V]) createdKeys(inRange func(K) bool) *keyHeap[K] {
	var keys keyHeap[K]
	for _, s := range t.dirty {
		if s.present && !s.stored && inRange(s.key) {
			keys = append(keys, s.key)
		}
	}
	for i := range t.writing.rows {
		if row := &t.writing.rows[i]; row.present && row.created && inRange(row.key) {
			keys = append(keys, row.key)
		}
	}
	heap.Init(&keys)
	return &keys
}

// keyHeap gives the first few of many keys without sorting them all.
type keyHeap[K Key[K]] []K

func (h *keyHeap[K]) Len() int           { return len(*h) }
func (h *keyHeap[K]) Less(i, j int) bool { return (*h)[i].Compare((*h)[j]) < 0 }
func (h *keyHeap[K]) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (*keyHeap[K]) Push(any)             { panic("keys are only taken") }

func (h *keyHeap[K]) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

func (h *keyHeap[K]) take() K {
	first := (*h)[0]
	heap.Pop(h)
	return first
}
