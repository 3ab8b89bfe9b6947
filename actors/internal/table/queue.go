package table

import (
	"iter"
	"slices"
)

// Item is a value at its place in a queue.
type Item[V any] struct {
	Place
	Value V
}

func compareItem[V any](item Item[V], place Place) int { return item.Compare(place) }

// Queue is items in the order of their places, as a field of a row. Its first few are in that row,
// so that a short queue costs no more rows. The rest are in an [Order], under an id of the queue's
// own, so that a queue of any length changes hands by being copied. The zero value is empty.
type Queue[V any] struct {
	// front is never changed in place, but for appending beyond its end. It is empty only if the queue is.
	front []Item[V]
	// behind counts the items in the order, and id is 0 if there are none.
	behind int
	id     uint64
}

// Fields lists a queue's fields, given those of its values.
func (q *Queue[V]) Fields(c *Codec, fields Fields[V]) {
	Slice(c, &q.front, func(item *Item[V], c *Codec) {
		Number(c, &item.Rank)
		Number(c, &item.Tie)
		c.String(&item.Name)
		fields(&item.Value, c)
	})
	Number(c, &q.behind)
	Number(c, &q.id)
}

// Len returns the number of items.
func (q *Queue[V]) Len() int { return len(q.front) + q.behind }

// First returns the first item, which the caller must not change, or nil.
func (q *Queue[V]) First() *Item[V] {
	if len(q.front) == 0 {
		return nil
	}
	return &q.front[0]
}

// locate returns where in the front a place is, or would go.
func (q *Queue[V]) locate(place Place) (index int, found bool) {
	// Nearly all items leave at one end and come at the other.
	switch size := len(q.front); {
	case size == 0 || q.front[size-1].Compare(place) < 0:
		return size, false
	case q.front[0].Place == place:
		return 0, true
	default:
		return slices.BinarySearchFunc(q.front, place, compareItem)
	}
}

// Insert adds an item at a place that is free. The queue's row must be being edited.
func (o *Order[V]) Insert(q *Queue[V], place Place, value V) {
	item := Item[V]{place, value}
	index, found := q.locate(place)
	switch {
	case found:
		panic("two items of a queue have one place")
	case index < len(q.front):
		q.front = slices.Concat(q.front[:index], []Item[V]{item}, q.front[index:])
		if len(q.front) > o.window {
			o.addBehind(q, q.front[o.window])
			q.front = q.front[:o.window]
		}
	case q.behind == 0 && index < o.window:
		q.front = append(q.front, item)
	default:
		o.addBehind(q, item)
	}
}

// Remove takes out the item at a place, which must have one. The queue's row must be being edited.
func (o *Order[V]) Remove(q *Queue[V], place Place) {
	index, found := q.locate(place)
	switch {
	case !found && (index < len(q.front) || q.behind == 0):
		panic("a queue lacks an item that is to be removed")
	case !found:
		o.removeBehind(q, place)
	case len(q.front) == 1:
		o.refill(q, place)
	case index == 0:
		q.front = q.front[1:]
	default:
		q.front = slices.Concat(q.front[:index], q.front[index+1:])
	}
}

// Move takes an item from one place to another. For this, a rank of 0 means that it is not in the queue.
func (o *Order[V]) Move(q *Queue[V], from, to Place, value V) {
	if from.Rank != 0 {
		o.Remove(q, from)
	}
	if to.Rank != 0 {
		o.Insert(q, to, value)
	}
}

// refill makes a new front of the items after a place. One look at the store thus serves a window
// of them, and it starts beyond the items that have gone, which a store is slow to pass over.
func (o *Order[V]) refill(q *Queue[V], after Place) {
	q.front = nil
	if q.behind == 0 {
		return
	}
	wanted := min(o.window, q.behind)
	if o.hasAllInMemory(q) {
		q.front = o.takeFirst(q, wanted)
		return
	}
	front, loadedBytes := o.read(q, after, wanted)
	q.front = front
	o.set.Grow(loadedBytes)
	if len(q.front) != wanted {
		fail(errLostItems)
	}
	for i := range q.front {
		o.removeBehind(q, q.front[i].Place)
	}
}

// Get returns the value at a place.
func (o *Order[V]) Get(q *Queue[V], place Place) (value V, found bool) {
	index, found := q.locate(place)
	if found {
		return q.front[index].Value, true
	}
	if index < len(q.front) || q.behind == 0 {
		return value, false
	}
	return o.getBehind(q.id, place)
}

// Cursor walks a queue, which must not change meanwhile. It may outlast the row that it came from.
type Cursor[V any] struct {
	order  *Order[V]
	queue  Queue[V]
	window []Item[V]
	// next is where to read on from, unless done. chunk is how many were read last.
	next  Place
	done  bool
	chunk int
}

// Cursor starts at a place.
func (o *Order[V]) Cursor(q *Queue[V], from Place) Cursor[V] {
	index, _ := q.locate(from)
	return Cursor[V]{order: o, queue: *q, window: q.front[index:], next: from, done: q.behind == 0}
}

// Item returns the item that the cursor is at, or nil at the end.
func (c *Cursor[V]) Item() *Item[V] {
	const maxChunk = 256
	if len(c.window) == 0 && !c.done {
		c.chunk = min(max(c.order.window, 2*c.chunk), maxChunk, c.queue.behind+1)
		c.window, _ = c.order.read(&c.queue, c.next, c.chunk)
		c.done = len(c.window) < c.chunk
	}
	if len(c.window) == 0 {
		return nil
	}
	return &c.window[0]
}

// Pass moves past the item that the cursor is at.
func (c *Cursor[V]) Pass() {
	if len(c.window) == 1 && !c.done {
		c.next = c.window[0].Next()
	}
	c.window = c.window[1:]
}

// From yields a queue's items from a place on. The queue must not change meanwhile.
func (o *Order[V]) From(q *Queue[V], from Place) iter.Seq[*Item[V]] {
	return func(yield func(*Item[V]) bool) {
		cursor := o.Cursor(q, from)
		for item := cursor.Item(); item != nil && yield(item); item = cursor.Item() {
			cursor.Pass()
		}
	}
}

// All is like [Order.From] for the whole queue.
func (o *Order[V]) All(q *Queue[V]) iter.Seq[*Item[V]] { return o.From(q, Place{}) }
