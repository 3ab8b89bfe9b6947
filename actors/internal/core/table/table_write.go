package table

import "sync"

// taken is the changed rows of a table, as they were at one moment.
//
// Copying them all would hold up the requests. So the goroutine that encodes them reads them in their
// slots, and a row is copied only if it is about to change before then.
type taken[K Key[K], V any] struct {
	rows []takenRow[K, V]
	// mutex guards encoded, each row's value, and the reading of what that points to.
	mutex   sync.Mutex
	encoded int
}

type takenRow[K Key[K], V any] struct {
	slot             *slot[K, V]
	key              K
	value            *V
	present, created bool
	// memory is measured as it is encoded.
	memory int32
}

// detach is for a row whose slot is about to change.
func (t *taken[K, V]) detach(index int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if row := &t.rows[index]; index >= t.encoded && row.present {
		row.value = new(*row.value)
	}
}

// read copies a row's value for encoding. Rows are read in order.
func (t *taken[K, V]) read(index int, into *V) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	*into = *t.rows[index].value
	t.encoded = index + 1
}

func (t *cachedTable[K, V]) unwritten(toWrite bool) (func(*encoder), func()) {
	all := &taken[K, V]{rows: make([]takenRow[K, V], len(t.dirty))}
	for i, s := range t.dirty {
		all.rows[i] = takenRow[K, V]{slot: s, key: s.key, value: &s.row, present: s.present, created: !s.stored}
		if !toWrite {
			all.detach(i)
			continue
		}
		s.dirty = false
		s.writing = true
		s.stored = s.present
		// That a row has been deleted is worth remembering only if it is asked for again.
		s.used = s.used && s.present
	}
	if toWrite {
		t.writing = all
		t.dirty = nil
		clear(t.recent[:])
	}
	return func(e *encoder) { t.encodeAll(e, all) }, t.finishWriting
}

func (t *cachedTable[K, V]) encodeAll(e *encoder, all *taken[K, V]) {
	var key []byte
	var value V
	for i := range all.rows {
		row := &all.rows[i]
		key = row.key.appendTo(append(key[:0], t.prefix))
		if !row.present {
			e.add(key, nil)
			continue
		}
		all.read(i, &value)
		stored, memory := encode(&e.codec, &value, t.fields)
		row.memory = int32(memory)
		e.add(key, stored)
	}
}

func (t *cachedTable[K, V]) finishWriting() {
	t.clock.peak = max(t.clock.peak, len(t.slots))
	for i := range t.writing.rows {
		row := &t.writing.rows[i]
		s := row.slot
		t.unlist(s)
		s.writing = false
		s.memory = int32(t.slotBytes+s.key.textBytes()) + row.memory
		switch {
		case s.dirty:
			t.list(s)
		case row.created && !s.used && t.set.isCrowded() && !t.isSmall():
			// The end of a long backlog must not push out the rows that are in use.
			t.drop(s)
			t.set.stats.Evictions++
		default:
			t.retire(s)
		}
	}
	t.writing = &taken[K, V]{}
	t.shrink()
}
