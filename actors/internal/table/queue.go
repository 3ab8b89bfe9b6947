package table

import "iter"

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
	// first stands apart, since most queues have no other.
	first    Item[V]
	hasFirst bool
	rest     tail[V]
}

// Fields lists a queue's fields, given those of its values.
func (q *Queue[V]) Fields(c *Codec, fields Fields[V]) {
	c.Bool(&q.hasFirst)
	if !q.hasFirst {
		return
	}
	itemFields := func(item *Item[V], c *Codec) {
		Number(c, &item.Rank)
		Number(c, &item.Tie)
		c.String(&item.Name)
		fields(&item.Value, c)
	}
	itemFields(&q.first, c)
	Slice(c, &q.rest.front, itemFields)
	Number(c, &q.rest.behind)
	Number(c, &q.rest.id)
}

// Len returns the number of items.
func (q *Queue[V]) Len() int {
	if !q.hasFirst {
		return 0
	}
	return 1 + len(q.rest.front) + q.rest.behind
}

// First returns the first item, or nil. It is good until the queue changes.
func (q *Queue[V]) First() *Item[V] {
	if !q.hasFirst {
		return nil
	}
	return &q.first
}

// Insert adds an item at a place that is free. The queue's row must be being edited.
func (o *Order[V]) Insert(q *Queue[V], place Place, value V) {
	item := Item[V]{place, value}
	if !q.hasFirst {
		q.first = item
		q.hasFirst = true
		return
	}
	switch order := place.Compare(q.first.Place); {
	case order == 0:
		panic("two items of a queue have one place")
	case order < 0:
		item, q.first = q.first, item
	}
	o.insertInTail(&q.rest, item)
}

// Remove takes out the item at a place, which must have one. The queue's row must be being edited.
func (o *Order[V]) Remove(q *Queue[V], place Place) {
	switch {
	case !q.hasFirst || q.first.Place != place:
		o.removeFromTail(&q.rest, place)
	case len(q.rest.front) == 0:
		*q = Queue[V]{}
	default:
		q.first = q.rest.front[0]
		o.removeFromTail(&q.rest, q.first.Place)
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

// Get returns the value at a place.
func (o *Order[V]) Get(q *Queue[V], place Place) (value V, found bool) {
	if q.hasFirst && q.first.Place == place {
		return q.first.Value, true
	}
	index, found := q.rest.locate(place)
	if found {
		return q.rest.front[index].Value, true
	}
	if index < len(q.rest.front) || q.rest.behind == 0 {
		return value, false
	}
	return o.getBehind(q.rest.id, place)
}

// Cursor walks a queue, which must not change meanwhile. It may outlast the row that it came from.
type Cursor[V any] struct {
	order *Order[V]
	queue Queue[V]
	// window is what comes next, after the first item unless that has been passed.
	atFirst bool
	window  []Item[V]
	// next is where to read on from, unless done. chunk is how many were read last.
	next  Place
	done  bool
	chunk int
}

// Cursor starts at a place.
func (o *Order[V]) Cursor(q *Queue[V], from Place) Cursor[V] {
	index, _ := q.rest.locate(from)
	return Cursor[V]{
		order: o, queue: *q, atFirst: q.hasFirst && q.first.Compare(from) >= 0, window: q.rest.front[index:],
		next: from, done: q.rest.behind == 0,
	}
}

// Item returns the item that the cursor is at, or nil at the end.
func (c *Cursor[V]) Item() *Item[V] {
	const maxChunk = 256
	if c.atFirst {
		return &c.queue.first
	}
	if len(c.window) == 0 && !c.done {
		c.chunk = min(max(c.order.window, 2*c.chunk), maxChunk, c.queue.rest.behind+1)
		c.window, _ = c.order.read(&c.queue.rest, c.next, c.chunk)
		c.done = len(c.window) < c.chunk
	}
	if len(c.window) == 0 {
		return nil
	}
	return &c.window[0]
}

// Pass moves past the item that the cursor is at.
func (c *Cursor[V]) Pass() {
	if c.atFirst {
		c.atFirst = false
		return
	}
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
