package table

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
)

// Order holds, for queues of one kind, the items behind their fronts. Only those that have yet to be
// written back are in memory.
type Order[V any] struct {
	set    *Set
	prefix byte
	fields Fields[V]
	// window is the most items in a front.
	window int
	// itemBytes is the memory of an item, less what it points to.
	itemBytes int

	// dirty is by queue. It lies over writing, which lies over the store.
	dirty, writing map[uint64]*pending[V]
	undo           []orderStep[V]
}

// pending is the changes to one queue. A place that is in both has been removed and added again.
type pending[V any] struct {
	added   sorted[V]
	removed map[Place]struct{}
}

// orderStep is one change to what is pending.
type orderStep[V any] struct {
	queue uint64
	item  Item[V]
	kind  stepKind
}

type stepKind uint8

const (
	addedItem stepKind = iota
	tookItemBack
	removedStoredItem
)

// pendingBytes is the memory of an empty pending.
const pendingBytes = 128

var errLostItems = errors.New("a queue has fewer items than it counts")

// NewOrder adds an order to a set. A wide window means fewer looks at the store, and larger rows.
func NewOrder[V any](set *Set, window int, fields Fields[V]) *Order[V] {
	// The runs of a list and the slots of a map are about half empty.
	o := &Order[V]{set: set, fields: fields, window: window, itemBytes: 2 * sizeOf[Item[V]]()}
	o.dirty = map[uint64]*pending[V]{}
	o.prefix = set.join(o)
	return o
}

func (o *Order[V]) addBehind(q *tail[V], item Item[V]) {
	if q.id == 0 {
		o.set.header.lastQueue++
		q.id = o.set.header.lastQueue
	}
	q.behind++
	o.pending(q.id).added.add(item)
	o.set.dirtyBytes += o.itemBytes
	o.note(orderStep[V]{q.id, item, addedItem}, 1)
}

func (o *Order[V]) removeBehind(q *tail[V], place Place) {
	p := o.pending(q.id)
	if item, found := p.added.remove(place); found {
		o.set.dirtyBytes -= o.itemBytes
		o.note(orderStep[V]{q.id, item, tookItemBack}, -1)
	} else {
		if p.removed == nil {
			p.removed = map[Place]struct{}{}
		}
		p.removed[place] = struct{}{}
		o.set.dirtyBytes += o.itemBytes
		o.note(orderStep[V]{q.id, Item[V]{Place: place}, removedStoredItem}, -1)
	}
	o.shorten(q, p, 1)
}

// hasAllInMemory reports whether all that is behind a queue's front has come since the last write-back.
func (o *Order[V]) hasAllInMemory(q *tail[V]) bool {
	p := o.dirty[q.id]
	return p != nil && p.added.size == q.behind
}

// takeFirst removes and returns the first items behind the front of such a queue.
func (o *Order[V]) takeFirst(q *tail[V], count int) []Item[V] {
	p := o.dirty[q.id]
	items := p.added.takeFirst(count)
	for i := range items {
		o.note(orderStep[V]{q.id, items[i], tookItemBack}, -1)
	}
	o.set.dirtyBytes -= count * o.itemBytes
	o.shorten(q, p, count)
	return items
}

func (o *Order[V]) shorten(q *tail[V], p *pending[V], count int) {
	q.behind -= count
	if q.behind > 0 {
		return
	}
	if len(p.removed) == 0 {
		delete(o.dirty, q.id)
		o.set.dirtyBytes -= pendingBytes
	}
	q.id = 0
}

func (o *Order[V]) pending(queue uint64) *pending[V] {
	p := o.dirty[queue]
	if p == nil {
		p = &pending[V]{}
		o.dirty[queue] = p
		o.set.dirtyBytes += pendingBytes
	}
	return p
}

func (o *Order[V]) note(step orderStep[V], rows int) {
	o.set.header.rows[o.prefix] += rows
	if o.set.change == 0 {
		return
	}
	if len(o.undo) == 0 {
		o.set.changed = append(o.set.changed, o)
	}
	o.undo = append(o.undo, step)
}

func (o *Order[V]) endChange(undo bool) {
	for i := len(o.undo) - 1; undo && i >= 0; i-- {
		step := o.undo[i]
		p := o.pending(step.queue)
		switch step.kind {
		case addedItem:
			p.added.remove(step.item.Place)
			o.set.dirtyBytes -= o.itemBytes
			o.set.header.rows[o.prefix]--
		case tookItemBack:
			p.added.add(step.item)
			o.set.dirtyBytes += o.itemBytes
			o.set.header.rows[o.prefix]++
		case removedStoredItem:
			delete(p.removed, step.item.Place)
			o.set.dirtyBytes -= o.itemBytes
			o.set.header.rows[o.prefix]++
		}
	}
	o.undo = emptied(o.undo)
}

func (p *pending[V]) get(place Place) (item Item[V], found bool) {
	if p == nil {
		return item, false
	}
	return p.added.get(place)
}

func (p *pending[V]) hasRemoved(place Place) bool {
	if p == nil {
		return false
	}
	_, removed := p.removed[place]
	return removed
}

// hides reports whether what lies below is out of date at a place.
func (p *pending[V]) hides(place Place) bool {
	_, added := p.get(place)
	return added || p.hasRemoved(place)
}

// appendFrom appends up to count added items from a place on, less those that a later pending removes.
func (p *pending[V]) appendFrom(items []Item[V], from Place, count int, later *pending[V]) []Item[V] {
	if p == nil {
		return items
	}
	p.added.from(from, func(item *Item[V]) bool {
		if !later.hasRemoved(item.Place) {
			items = append(items, *item)
			count--
		}
		return count > 0
	})
	return items
}

func (o *Order[V]) getBehind(queue uint64, place Place) (value V, found bool) {
	for _, p := range [...]*pending[V]{o.dirty[queue], o.writing[queue]} {
		if item, added := p.get(place); added || p.hasRemoved(place) {
			return item.Value, added
		}
	}
	stored := o.set.get(o.storedKey(nil, queue, place))
	if stored != nil {
		decode(stored, &value, o.fields)
	}
	return value, stored != nil
}

// read returns up to count of the items behind a queue's front, from a place on, and the memory of
// those that came from the store.
func (o *Order[V]) read(q *tail[V], from Place, count int) (_ []Item[V], loadedBytes int) {
	dirty := o.dirty[q.id]
	items := dirty.appendFrom(make([]Item[V], 0, count), from, count, nil)
	if o.hasAllInMemory(q) {
		o.set.stats.Hits++
		return items, 0
	}
	writing := o.writing[q.id]
	items = firstOf(writing.appendFrom(items, from, count, dirty), count)

	end := o.storedKey(nil, q.id+1, Place{})
	if len(items) == count {
		end = o.storedKey(nil, q.id, items[count-1].Place)
	}
	left := count
	o.set.scan(o.storedKey(nil, q.id, from), end, func(key, stored []byte) bool {
		place := parsePlace(key[queueKeyBytes:])
		if !dirty.hasRemoved(place) && !writing.hides(place) {
			items = append(items, Item[V]{Place: place})
			loadedBytes += decode(stored, &items[len(items)-1].Value, o.fields)
			left--
		}
		return left > 0
	})
	return firstOf(items, count), loadedBytes
}

func firstOf[V any](items []Item[V], count int) []Item[V] {
	slices.SortFunc(items, func(a, b Item[V]) int { return a.Compare(b.Place) })
	if len(items) > count {
		return slices.Clone(items[:count])
	}
	return items
}

// queueKeyBytes is where the place starts in a stored key.
const queueKeyBytes = 9

func (o *Order[V]) storedKey(room []byte, queue uint64, place Place) []byte {
	const usualBytes = 32
	key := append(slices.Grow(room[:0], usualBytes), o.prefix)
	return place.appendTo(binary.BigEndian.AppendUint64(key, queue))
}

func (o *Order[V]) unwritten(toWrite bool) (func(*encoder), func()) {
	taken := o.dirty
	if toWrite {
		o.writing = taken
		o.dirty = map[uint64]*pending[V]{}
	} else {
		taken = make(map[uint64]*pending[V], len(o.dirty))
		for queue, p := range o.dirty {
			taken[queue] = &pending[V]{p.added.clone(), maps.Clone(p.removed)}
		}
	}
	return func(e *encoder) { o.encodeAll(e, taken) }, func() { o.writing = nil }
}

func (o *Order[V]) encodeAll(e *encoder, queues map[uint64]*pending[V]) {
	var key []byte
	for queue, p := range queues {
		p.added.from(Place{}, func(item *Item[V]) bool {
			key = o.storedKey(key, queue, item.Place)
			value, _ := encode(&e.codec, &item.Value, o.fields)
			e.add(key, value)
			return true
		})
		for place := range p.removed {
			if _, again := p.get(place); !again {
				key = o.storedKey(key, queue, place)
				e.add(key, nil)
			}
		}
	}
}

func (*Order[V]) evict() {}
