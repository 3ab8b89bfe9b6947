package table

import "slices"

// tail is a queue but for its first item.
type tail[V any] struct {
	// front is never changed in place, but for appending beyond its end. It is empty only if the tail is.
	front []Item[V]
	// behind counts the items in the order, and id is 0 if there are none.
	behind int
	id     uint64
}

// locate returns where in the front a place is, or would go.
func (q *tail[V]) locate(place Place) (index int, found bool) {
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

func (o *Order[V]) insertInTail(q *tail[V], item Item[V]) {
	index, found := q.locate(item.Place)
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

func (o *Order[V]) removeFromTail(q *tail[V], place Place) {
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

// refill makes a new front of the items after a place. One look at the store thus serves a window
// of them, and it starts beyond the items that have gone, which a store is slow to pass over.
func (o *Order[V]) refill(q *tail[V], after Place) {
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
