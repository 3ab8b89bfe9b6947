package table

import (
	"iter"
	"slices"
)

// Lines is a queue for each priority that has items, as a field of a row. The zero value is empty.
type Lines[V any] struct {
	// top has the highest priority. It stands apart because there is seldom another.
	top line[V]
	// lower is never changed in place.
	lower []line[V]
}

type line[V any] struct {
	priority int
	queue    Queue[V]
}

// Fields lists the fields, given those of the values.
func (l *Lines[V]) Fields(c *Codec, fields Fields[V]) {
	lineFields := func(one *line[V], c *Codec) {
		Number(c, &one.priority)
		one.queue.Fields(c, fields)
	}
	lineFields(&l.top, c)
	Slice(c, &l.lower, lineFields)
}

// Len returns the number of items.
func (l *Lines[V]) Len() int {
	count := l.top.queue.Len()
	for i := range l.lower {
		count += l.lower[i].queue.Len()
	}
	return count
}

// First returns the first item of the highest priority, or nil, and that priority.
func (l *Lines[V]) First() (first *Item[V], priority int) { return l.top.queue.First(), l.top.priority }

// Top returns the queue of the highest priority, for reading.
func (l *Lines[V]) Top() *Queue[V] { return &l.top.queue }

// Earliest returns the first item by its place, whatever its priority, or nil.
func (l *Lines[V]) Earliest() *Item[V] {
	earliest := l.top.queue.First()
	for i := range l.lower {
		if first := l.lower[i].queue.First(); first.Compare(earliest.Place) < 0 {
			earliest = first
		}
	}
	return earliest
}

// All yields the queues by their priority, the highest first.
func (l *Lines[V]) All() iter.Seq2[int, *Queue[V]] {
	return func(yield func(int, *Queue[V]) bool) {
		if l.top.queue.size == 0 || !yield(l.top.priority, &l.top.queue) {
			return
		}
		for i := range l.lower {
			if !yield(l.lower[i].priority, &l.lower[i].queue) {
				return
			}
		}
	}
}

// Spot is a place in the queue of one priority.
type Spot struct {
	Priority int
	Place
}

// Move is like [Order.Move].
func (l *Lines[V]) Move(o *Order[V], from, to Spot, value V) {
	if l.hasOnly(from) && l.hasOnly(to) && (from.Rank == 0 || to.Rank == 0 || from.Priority == to.Priority) {
		if to.Rank != 0 {
			l.top.priority = to.Priority
		}
		o.Move(&l.top.queue, from.Place, to.Place, value)
		return
	}
	if from.Rank != 0 {
		l.edit(from.Priority, func(q *Queue[V]) { o.Remove(q, from.Place) })
	}
	if to.Rank != 0 {
		l.edit(to.Priority, func(q *Queue[V]) { o.Insert(q, to.Place, value) })
	}
}

// hasOnly reports whether a spot, which may be none, needs no queue but the top one.
func (l *Lines[V]) hasOnly(spot Spot) bool {
	return spot.Rank == 0 || len(l.lower) == 0 && (l.top.priority == spot.Priority || l.top.queue.size == 0)
}

func (l *Lines[V]) edit(priority int, change func(*Queue[V])) {
	var all []line[V]
	if l.top.queue.Len() > 0 {
		all = append(append(all, l.top), l.lower...)
	}
	highestFirst := func(one line[V], wanted int) int { return wanted - one.priority }
	index, found := slices.BinarySearchFunc(all, priority, highestFirst)
	if !found {
		all = slices.Insert(all, index, line[V]{priority: priority})
	}
	change(&all[index].queue)
	if all[index].queue.Len() == 0 {
		all = slices.Delete(all, index, index+1)
	}
	*l = Lines[V]{}
	if len(all) > 0 {
		*l = Lines[V]{all[0], all[1:]}
	}
}
