package table

import (
	"maps"
	"slices"
)

// slotList is slots in no order, each of which knows its index.
type slotList[K Key[K], V any] []*slot[K, V]

func (l *slotList[K, V]) add(s *slot[K, V]) {
	s.index = int32(len(*l))
	*l = append(*l, s)
}

func (l *slotList[K, V]) remove(s *slot[K, V]) {
	list := *l
	last := len(list) - 1
	list[s.index] = list[last]
	list[s.index].index = s.index
	list[last] = nil
	*l = list[:last]
}

// list puts a slot in the list that its state calls for, and counts its memory there.
func (t *cachedTable[K, V]) list(s *slot[K, V]) {
	if s.dirty {
		t.dirty.add(s)
		t.set.dirtyRows++
		t.set.dirtyBytes += int(s.memory)
	} else if !s.writing {
		t.clean.add(s)
		t.cleanBytes += int(s.memory)
		t.set.cleanBytes += int(s.memory)
	}
}

func (t *cachedTable[K, V]) unlist(s *slot[K, V]) {
	if s.dirty {
		t.dirty.remove(s)
		t.set.dirtyRows--
		t.set.dirtyBytes -= int(s.memory)
	} else if !s.writing {
		t.clean.remove(s)
		t.cleanBytes -= int(s.memory)
		t.set.cleanBytes -= int(s.memory)
	}
}

// retire is for a slot that has just become clean, and is in no list. One with no row stays only if
// it may spare a look at the store.
func (t *cachedTable[K, V]) retire(s *slot[K, V]) {
	if s.present || s.used && !t.isWhole() {
		t.list(s)
	} else {
		t.drop(s)
	}
}

func (t *cachedTable[K, V]) drop(s *slot[K, V]) {
	delete(t.slots, s.key)
	if i := slices.Index(t.recent[:], s); i >= 0 {
		t.recent[i] = nil
	}
	if s.present {
		t.resident--
		t.set.mayLack = true
	}
	const maxSpare = 512
	if len(t.spare) < maxSpare {
		*s = slot[K, V]{}
		t.spare = append(t.spare, s)
	}
}

// clock is the state of the usual second-chance eviction.
type clock struct {
	hand int
	// credit keeps the hands of all tables turning at one speed, however small a table is.
	credit int
	// peak is the most slots since the map was made.
	peak int
}

// evictShare is the part of the clean rows, one in so many, that one round looks at.
const evictShare = 128

// isSmall reports whether a table should stay whole, which spares each of its misses a look at the store.
func (t *cachedTable[K, V]) isSmall() bool {
	const smallShare = 128
	return t.cleanBytes <= t.set.stats.Limit/smallShare
}

func (t *cachedTable[K, V]) evict() bool {
	if t.isSmall() {
		return false
	}
	c := &t.clock
	c.credit += len(t.clean)
	for ; c.credit >= evictShare && len(t.clean) > 0; c.credit -= evictShare {
		c.hand = (c.hand + 1) % len(t.clean)
		s := t.clean[c.hand]
		if s.used {
			// Its next use must be noticed.
			clear(t.recent[:])
			s.used = false
			continue
		}
		t.unlist(s)
		t.drop(s)
		t.set.stats.Evictions++
	}
	t.shrink()
	return true
}

// shrink gives back the room of a table that was once far bigger, as a map never does.
func (t *cachedTable[K, V]) shrink() {
	const worthShrinking, share = 4096, 8
	t.clock.peak = max(t.clock.peak, len(t.slots))
	if t.clock.peak < worthShrinking || len(t.slots) > t.clock.peak/share {
		return
	}
	t.slots = maps.Collect(maps.All(t.slots))
	t.clean = slices.Clone(t.clean)
	t.clock.peak = len(t.slots)
}
