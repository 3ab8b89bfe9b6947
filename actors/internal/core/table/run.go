package table

import "slices"

// run is neighbouring items of a queue. Copies of a row share it, so it is never changed in place, but
// for appending beyond its end.
type run[V any] []Item[V]

func (r run[V]) last() Place { return r[len(r)-1].Place }

// reaches reports whether a place is at or before its last item.
func (r run[V]) reaches(place Place) bool { return len(r) > 0 && r.last().Compare(place) >= 0 }

// locate returns where a place is, or would go.
func (r run[V]) locate(place Place) (index int, found bool) {
	// Nearly all items come at one end and leave at the other.
	if !r.reaches(place) {
		return len(r), false
	}
	if order := r[0].Compare(place); order >= 0 {
		return 0, order == 0
	}
	return slices.BinarySearchFunc(r, place, compareItem)
}

// from returns the items at and after a place.
func (r run[V]) from(place Place) run[V] {
	index, _ := r.locate(place)
	return r[index:]
}

func (r run[V]) with(item Item[V]) run[V] {
	index, found := r.locate(item.Place)
	switch {
	case found:
		panic("two items of a queue have one place")
	case index == len(r):
		return append(r, item)
	default:
		return slices.Concat(r[:index], run[V]{item}, r[index:])
	}
}

func (r run[V]) without(place Place) run[V] {
	index, found := r.locate(place)
	switch {
	case !found:
		panic("a queue lacks an item that is to be removed")
	case index == 0:
		return r.withoutFirst()
	default:
		return slices.Concat(r[:index], r[index+1:])
	}
}

func (r run[V]) withoutFirst() run[V] {
	if len(r) == 1 {
		return nil
	}
	return r[1:]
}

func (r *run[V]) fields(c *Codec, fields Fields[V]) {
	Slice(c, (*[]Item[V])(r), func(item *Item[V], c *Codec) { item.fields(c, fields) })
}
