// Package heap is a priority queue whose items know their place, so that any of them can be moved
// or removed in O(log n).
package heap

import (
	"container/heap"
	"slices"
	"sort"
)

// Slot is where an item records its place in one heap. The zero value means that it is not in it.
type Slot int32

// Order ranks items and finds their slots. Its zero value must work.
type Order[T any] interface {
	Less(a, b *T) bool
	Slot(item *T) *Slot
}

// Heap holds items with the least first. The zero value is empty.
type Heap[T any, O Order[T]] struct {
	items items[T, O]
}

// Len returns the number of items.
func (h *Heap[T, O]) Len() int { return len(h.items) }

// First returns the least item, or nil.
func (h *Heap[T, O]) First() *T {
	if len(h.items) == 0 {
		return nil
	}
	return h.items[0]
}

// Children returns the items that may come next after this one, to walk the heap in order.
func (h *Heap[T, O]) Children(item *T) []*T {
	var order O
	first := 2*int(*order.Slot(item)) - 1
	return h.items[min(first, len(h.items)):min(first+2, len(h.items))]
}

// Ascend yields the items in order. Its cost follows those yielded, not those in the heap.
func (h *Heap[T, O]) Ascend(yield func(*T) bool) {
	var order O
	next := slices.Clone(h.items[:min(1, len(h.items))])
	for len(next) > 0 && yield(next[0]) {
		children := h.Children(next[0])
		next = next[1:]
		for _, child := range children {
			next = slices.Insert(next, sort.Search(len(next), func(i int) bool { return order.Less(child, next[i]) }), child)
		}
	}
}

// Items returns a copy of the items, in no order.
func (h *Heap[T, O]) Items() []*T { return slices.Clone(h.items) }

// Place adds, moves or removes an item, so that it is in order if it belongs and gone if not.
func (h *Heap[T, O]) Place(item *T, belongs bool) {
	var order O
	switch slot := *order.Slot(item); {
	case belongs && slot == 0:
		heap.Push(&h.items, item)
	case belongs:
		heap.Fix(&h.items, int(slot-1))
	case slot != 0:
		heap.Remove(&h.items, int(slot-1))
	}
}

type items[T any, O Order[T]] []*T

func (s *items[T, O]) Len() int { return len(*s) }

func (s *items[T, O]) Less(i, j int) bool {
	var order O
	return order.Less((*s)[i], (*s)[j])
}

func (s *items[T, O]) Swap(i, j int) {
	var order O
	all := *s
	all[i], all[j] = all[j], all[i]
	*order.Slot(all[i]), *order.Slot(all[j]) = Slot(i+1), Slot(j+1)
}

func (s *items[T, O]) Push(value any) {
	var order O
	item, _ := value.(*T)
	*s = append(*s, item)
	*order.Slot(item) = Slot(len(*s))
}

func (s *items[T, O]) Pop() any {
	const worthShrinking = 1024
	var order O
	all := *s
	last := len(all) - 1
	item := all[last]
	*order.Slot(item), all[last], *s = 0, nil, all[:last]
	if cap(all) > worthShrinking && last < cap(all)/4 {
		*s = slices.Clone(*s)
	}
	return item
}
