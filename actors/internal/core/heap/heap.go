// Package heap is a priority queue whose items know their place, so that any of them can be moved
// or removed in O(log n). It keeps their ranks beside them, so that sifting seldom reads an item;
// container/heap would, through an interface, at every comparison.
package heap

import "slices"

// Slot is where an item records its place in one heap. The zero value means that it is not in it.
type Slot int32

// Order ranks items and finds their slots. Its zero value must work.
type Order[T any] interface {
	// Rank orders items, lowest first. It is read when the item is placed.
	Rank(item *T) int64
	// Before orders items of the same rank.
	Before(a, b *T) bool
	Slot(item *T) *Slot
}

// Untied is embedded by an order in which ties do not matter.
type Untied[T any] struct{}

// Before implements [Order].
func (Untied[T]) Before(_, _ *T) bool { return false }

// Heap holds items with the least first. The zero value is empty. It must not be copied.
type Heap[T any, O Order[T]] struct {
	nodes []node[T]
	// lone is the room of nodes until there are two, which in most groups is never.
	lone [1]node[T]
}

type node[T any] struct {
	rank int64
	item *T
}

// arity makes the heap shallow, with the children of a node in one cache line.
const arity = 4

// worthShrinking is the room for items above which it is given back.
const worthShrinking = 1024

// Len returns the number of items.
func (h *Heap[T, O]) Len() int { return len(h.nodes) }

// First returns the least item, or nil.
func (h *Heap[T, O]) First() *T {
	if len(h.nodes) == 0 {
		return nil
	}
	return h.nodes[0].item
}

func (h *Heap[T, O]) children(at int) []node[T] {
	first := arity*at + 1
	return h.nodes[min(first, len(h.nodes)):min(first+arity, len(h.nodes))]
}

// Items returns the items, in no order.
func (h *Heap[T, O]) Items() []*T {
	items := make([]*T, len(h.nodes))
	for i, n := range h.nodes {
		items[i] = n.item
	}
	return items
}

// Place adds, moves or removes an item, so that it is in order if it belongs and gone if not.
func (h *Heap[T, O]) Place(item *T, belongs bool) {
	var order O
	slot := order.Slot(item)
	switch at := int(*slot) - 1; {
	case belongs && at < 0:
		if h.nodes == nil {
			h.nodes = h.lone[:0]
		}
		h.nodes = append(h.nodes, node[T]{})
		if len(h.nodes) == 2 {
			h.lone[0] = node[T]{}
		}
		h.sift(len(h.nodes)-1, node[T]{order.Rank(item), item})
	case belongs:
		h.sift(at, node[T]{order.Rank(item), item})
	case at >= 0:
		*slot = 0
		h.remove(at)
	}
}

func (h *Heap[T, O]) remove(at int) {
	last := len(h.nodes) - 1
	moved := h.nodes[last]
	h.nodes[last] = node[T]{}
	h.nodes = h.nodes[:last]
	if at < last {
		h.sift(at, moved)
	}
	if cap(h.nodes) > worthShrinking && last < cap(h.nodes)/4 {
		h.nodes = slices.Clone(h.nodes)
	}
}

// sift puts a node where it belongs, starting from a hole.
func (h *Heap[T, O]) sift(at int, n node[T]) {
	start := at
	for ; at > 0 && h.less(n, h.nodes[(at-1)/arity]); at = (at - 1) / arity {
		h.set(at, h.nodes[(at-1)/arity])
	}
	for sinking := at == start; sinking; {
		children := h.children(at)
		least := 0
		for i := 1; i < len(children); i++ {
			if h.less(children[i], children[least]) {
				least = i
			}
		}
		sinking = len(children) > 0 && h.less(children[least], n)
		if sinking {
			h.set(at, children[least])
			at = arity*at + 1 + least
		}
	}
	h.set(at, n)
}

func (h *Heap[T, O]) less(a, b node[T]) bool {
	var order O
	return a.rank < b.rank || a.rank == b.rank && order.Before(a.item, b.item)
}

func (h *Heap[T, O]) set(at int, n node[T]) {
	var order O
	h.nodes[at], *order.Slot(n.item) = n, Slot(at+1)
}
