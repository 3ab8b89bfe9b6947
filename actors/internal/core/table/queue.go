package table

import "iter"

// Item is a value at its place in a queue.
type Item[V any] struct {
	Place
	Value V
}

func compareItem[V any](item Item[V], place Place) int { return item.Compare(place) }

func (item *Item[V]) fields(c *Codec, fields Fields[V]) {
	Number(c, &item.Rank)
	Number(c, &item.Tie)
	c.String(&item.Name)
	fields(&item.Value, c)
}

// Queue is items in the order of their places, as a field of a row. A short one costs no more rows.
// A long one has pages in an [Order], under ids of their own, so a queue of any length changes hands by
// being copied. The zero value is empty.
type Queue[V any] struct {
	size int
	// first stands apart, since most queues have no other.
	first Item[V]
	// rest is nil without a second item. Copies of the row share it, so each change makes another.
	rest *tail[V]
}

// editRest returns the rest for changing.
func (q *Queue[V]) editRest() *tail[V] {
	edited := q.readRest()
	q.rest = &edited
	return q.rest
}

func (q *Queue[V]) readRest() tail[V] {
	if q.rest == nil {
		return tail[V]{}
	}
	return *q.rest
}

// Fields lists a queue's fields, given those of its values.
func (q *Queue[V]) Fields(c *Codec, fields Fields[V]) {
	Number(c, &q.size)
	if q.size > 0 {
		q.first.fields(c, fields)
	}
	if q.size > 1 {
		Pointer(c, &q.rest, func(rest *tail[V], c *Codec) { rest.fields(c, fields) })
	}
}

// Len returns the number of items.
func (q *Queue[V]) Len() int { return q.size }

// First returns the first item, or nil. It is good until the queue changes.
func (q *Queue[V]) First() *Item[V] {
	if q.size == 0 {
		return nil
	}
	return &q.first
}

// Insert adds an item at a place that is free. The queue's row must be being edited.
func (o *Order[V]) Insert(q *Queue[V], place Place, value V) {
	item := Item[V]{place, value}
	q.size++
	if q.size == 1 {
		q.first = item
		return
	}
	switch order := place.Compare(q.first.Place); {
	case order == 0:
		panic("two items of a queue have one place")
	case order < 0:
		item, q.first = q.first, item
	}
	o.insert(q.editRest(), item)
}

// Remove takes out the item at a place, which must have one. The queue's row must be being edited.
func (o *Order[V]) Remove(q *Queue[V], place Place) {
	switch {
	case q.size == 0 || q.first.Place != place:
		o.remove(q.editRest(), place)
	case q.size == 1:
		q.first = Item[V]{}
	default:
		q.first = o.takeFirst(q.editRest())
	}
	q.size--
	if q.size <= 1 {
		q.rest = nil
	}
}

// WantSecond names the rows that removing the first item needs, for [Set.Preload].
func (o *Order[V]) WantSecond(q *Queue[V]) {
	if q.rest != nil {
		o.wantStart(q.rest)
	}
}

// WantEnd names the rows that adding a last item needs, for [Set.Preload].
func (o *Order[V]) WantEnd(q *Queue[V]) {
	if q.rest != nil {
		o.wantEnd(q.rest)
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
	if q.size > 0 && q.first.Place == place {
		return q.first.Value, true
	}
	rest := q.readRest()
	if items := o.runFrom(&rest, place); len(items) > 0 && items[0].Place == place {
		return items[0].Value, true
	}
	return value, false
}

// Cursor walks a queue, which must not change meanwhile. It may outlast the row that it came from, and
// a copy of it walks by itself.
type Cursor[V any] struct {
	order *Order[V]
	first Item[V]
	rest  tail[V]
	// atFirst tells that the first item has not been passed. Then come items, the pages, and the back.
	atFirst bool
	items   run[V]
	pages   run[ID]
	// next is where to read on from, unless done.
	next Place
	done bool
}

// Cursor starts at a place.
func (o *Order[V]) Cursor(q *Queue[V], from Place) Cursor[V] {
	atFirst := q.size > 0 && q.first.Compare(from) >= 0
	rest := q.readRest()
	return Cursor[V]{order: o, first: q.first, rest: rest, atFirst: atFirst, items: rest.front.from(from), next: from}
}

// Item returns the item that the cursor is at, or nil at the end.
func (c *Cursor[V]) Item() *Item[V] {
	if c.atFirst {
		return &c.first
	}
	if len(c.items) == 0 && !c.done {
		c.readOn()
	}
	if len(c.items) == 0 {
		return nil
	}
	return &c.items[0]
}

func (c *Cursor[V]) readOn() {
	if len(c.pages) == 0 {
		c.pages = c.order.pagesFrom(&c.rest, c.next)
	}
	if len(c.pages) == 0 {
		c.items = c.rest.back.from(c.next)
		c.done = true
		return
	}
	c.items = c.order.pages.Visit(c.pages[0].Value).from(c.next)
	c.next = c.pages[0].Next()
	c.pages = c.pages[1:]
}

// Pass moves past the item that the cursor is at.
func (c *Cursor[V]) Pass() {
	if c.atFirst {
		c.atFirst = false
	} else {
		c.items = c.items[1:]
	}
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
