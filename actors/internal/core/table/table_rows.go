package table

// cachedTable is the one implementation of [Table].
type cachedTable[K Key[K], V any] struct {
	set    *Set
	prefix byte
	fields Fields[V]
	// slotBytes is the memory of a row, less what it points to.
	slotBytes int

	slots map[K]*slot[K, V]
	// recent spares a request most of its lookups. The latest is first.
	recent [3]*slot[K, V]
	// spare slots are for the next rows, as many rows live only for a moment.
	spare []*slot[K, V]
	// resident counts the rows in memory. While that is all of them, a miss needs no store.
	resident int

	dirty, clean slotList[K, V]
	// cleanBytes is its part of the set's.
	cleanBytes int
	// wanted are the keys that [Set.Preload] is about to load.
	wanted []K
	// writing is what the write-back in flight has taken.
	writing *taken[K, V]
	before  []beforeImage[K, V]
	clock   clock
}

// slot is what memory knows of one key: its row, or that it has none.
type slot[K Key[K], V any] struct {
	key K
	row V
	// change is the last for which the row was noted.
	change uint64
	// index is its place in the dirty or the clean list. While it is only being written, it is in neither,
	// and this is its place among the rows that were taken.
	index, memory int32
	present       bool
	// stored tells that the store has a row under the key, or will after the write-back in flight.
	stored         bool
	dirty, writing bool
	// used saves it from the next look for rows to evict.
	used bool
}

type beforeImage[K Key[K], V any] struct {
	key     K
	row     V
	present bool
}

// New adds a table to a set.
func New[K Key[K], V any](set *Set, fields Fields[V]) Table[K, V] {
	// A map is about half empty, and a key's text lies elsewhere.
	const mapBytes = 64
	t := &cachedTable[K, V]{set: set, fields: fields, slots: map[K]*slot[K, V]{}, writing: &taken[K, V]{}}
	t.slotBytes = sizeOf[slot[K, V]]() + sizeOf[K]() + mapBytes
	t.prefix = set.join(t)
	return t
}

func (t *cachedTable[K, V]) Len() int { return t.set.header.rows[t.prefix] }

func (t *cachedTable[K, V]) Get(key K) *V {
	if s := t.find(key); s != nil && s.present {
		return &s.row
	}
	return nil
}

func (t *cachedTable[K, V]) Peek(key K) *V {
	if t.slots[key] != nil || t.isWhole() {
		return t.Get(key)
	}
	stored := t.set.get(t.storedKey(key))
	if stored == nil {
		return nil
	}
	row := new(V)
	decode(stored, row, t.fields)
	return row
}

func (t *cachedTable[K, V]) Visit(key K) *V {
	if t.set.hasRoomToRead() {
		return t.Get(key)
	}
	return t.Peek(key)
}

func (t *cachedTable[K, V]) Edit(key K) *V { return t.edit(key, t.find(key)) }

func (t *cachedTable[K, V]) Insert(key K) *V { return t.edit(key, t.slots[key]) }

func (t *cachedTable[K, V]) edit(key K, s *slot[K, V]) *V {
	if s == nil {
		s = t.newSlot(key)
	}
	t.touch(s)
	if !s.present {
		s.present = true
		t.resident++
		t.set.header.rows[t.prefix]++
	}
	return &s.row
}

func (t *cachedTable[K, V]) Delete(key K) {
	s := t.find(key)
	if s == nil || !s.present {
		return
	}
	t.touch(s)
	var zero V
	s.row = zero
	s.present = false
	t.resident--
	t.set.header.rows[t.prefix]--
	if !s.stored && !s.writing {
		// It came and went between two write-backs, so the store need never hear of it.
		t.unlist(s)
		s.dirty = false
		t.retire(s)
	}
}

func (t *cachedTable[K, V]) Discard(key K) {
	if t.set.change != 0 {
		panic("a row that has not been read cannot be put back")
	}
	if t.slots[key] == nil {
		s := t.newSlot(key)
		s.present = true
		s.stored = true
		t.resident++
	}
	t.Delete(key)
}

func (t *cachedTable[K, V]) isWhole() bool { return t.resident == t.Len() }

func (t *cachedTable[K, V]) storedKey(key K) []byte {
	const typicalBytes = 48
	return key.appendTo(append(make([]byte, 0, typicalBytes), t.prefix))
}

// find returns a key's slot, or nil if the key is known to have no row.
func (t *cachedTable[K, V]) find(key K) *slot[K, V] {
	for _, s := range &t.recent {
		if s != nil && s.key == key {
			return s
		}
	}
	s := t.slots[key]
	if s == nil && !t.isWhole() {
		return t.load(key)
	}
	t.set.stats.Hits++
	if s != nil {
		s.used = true
		t.remember(s)
	}
	return s
}

func (t *cachedTable[K, V]) remember(s *slot[K, V]) {
	t.recent = [...]*slot[K, V]{s, t.recent[0], t.recent[1]}
}

func (t *cachedTable[K, V]) load(key K) *slot[K, V] {
	s := t.spareSlot()
	s.fill(t.set.get(t.storedKey(key)), t.fields)
	t.place(s, key)
	return s
}

// fill gives a slot that is in no table the store's row, which may be none.
func (s *slot[K, V]) fill(stored []byte, fields Fields[V]) {
	if stored != nil {
		s.memory = int32(decode(stored, &s.row, fields))
		s.present = true
		s.stored = true
	}
}

// newSlot returns a clean slot with no row.
func (t *cachedTable[K, V]) newSlot(key K) *slot[K, V] {
	s := t.spareSlot()
	t.place(s, key)
	return s
}

func (t *cachedTable[K, V]) spareSlot() *slot[K, V] {
	last := len(t.spare) - 1
	if last < 0 {
		return new(slot[K, V])
	}
	s := t.spare[last]
	t.spare = t.spare[:last]
	return s
}

// place adds a clean slot to the table.
func (t *cachedTable[K, V]) place(s *slot[K, V], key K) {
	s.key = key
	s.memory += int32(t.slotBytes + key.textBytes())
	if s.present {
		t.resident++
	}
	t.slots[key] = s
	t.remember(s)
	t.list(s)
}

// touch comes before each change of a slot.
func (t *cachedTable[K, V]) touch(s *slot[K, V]) {
	if change := t.set.change; change != 0 && s.change != change {
		if len(t.before) == 0 {
			t.set.changed = append(t.set.changed, t)
		}
		s.change = change
		t.before = append(t.before, beforeImage[K, V]{s.key, s.row, s.present})
	}
	if !s.dirty {
		if s.writing {
			t.writing.detach(int(s.index))
		}
		t.unlist(s)
		s.dirty = true
		t.list(s)
	}
}

func (t *cachedTable[K, V]) endChange(undo bool) {
	for i := len(t.before) - 1; undo && i >= 0; i-- {
		if before := &t.before[i]; before.present {
			*t.Insert(before.key) = before.row
		} else {
			t.Delete(before.key)
		}
	}
	t.before = emptied(t.before)
}

// emptied returns a list with no items, and with its room unless a rare big change made that.
func emptied[T any](list []T) []T {
	const worthKeeping = 1024
	if cap(list) > worthKeeping {
		return nil
	}
	clear(list)
	return list[:0]
}
