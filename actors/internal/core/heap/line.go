package heap

import "slices"

// Line is a [Heap] for items that mostly come in order, as do deadlines with one delay. Those go
// into a list, where they come and go in O(1) and disturb no other item. The zero value is empty.
type Line[T any, O Order[T]] struct {
	others Heap[T, O]
	// links is a ring that starts and ends at links[0]. An item in it has minus its index as its slot.
	links []link[T]
	// free starts a chain, through next, of links that are not in use.
	free   int32
	listed int
}

type link[T any] struct {
	node[T]
	previous, next int32
}

// Len returns the number of items.
func (l *Line[T, O]) Len() int { return l.listed + l.others.Len() }

// First returns the least item, or nil.
func (l *Line[T, O]) First() *T {
	if l.listed > 0 {
		if first := l.links[l.links[0].next].node; l.others.Len() == 0 || !l.others.less(l.others.nodes[0], first) {
			return first.item
		}
	}
	return l.others.First()
}

// Items returns the items, in no order.
func (l *Line[T, O]) Items() []*T {
	items := slices.Grow(l.others.Items(), l.listed)
	for _, each := range l.links {
		if each.item != nil {
			items = append(items, each.item)
		}
	}
	return items
}

func (l *Line[T, O]) list(yield func(node[T]) bool) {
	if l.listed > 0 {
		for at := l.links[0].next; at != 0 && yield(l.links[at].node); {
			at = l.links[at].next
		}
	}
}

// Place adds, moves or removes an item, so that it is in order if it belongs and gone if not.
func (l *Line[T, O]) Place(item *T, belongs bool) {
	var order O
	slot := order.Slot(item)
	if *slot == 0 && !belongs {
		return
	}
	if *slot > 0 {
		l.others.Place(item, false)
	} else if at := int32(-*slot); at > 0 {
		*slot = 0
		l.unlink(at)
	}
	if !belongs {
		return
	}
	if n := (node[T]{order.Rank(item), item}); l.listed == 0 || !l.others.less(n, l.links[l.links[0].previous].node) {
		*slot = Slot(-l.append(n))
	} else {
		l.others.Place(item, true)
	}
}

func (l *Line[T, O]) append(n node[T]) (at int32) {
	if l.links == nil {
		l.links = make([]link[T], 1, 2)
	}
	at = l.free
	if at == 0 {
		at = int32(len(l.links))
		l.links = append(l.links, link[T]{})
	}
	last := l.links[0].previous
	l.free = l.links[at].next
	l.links[at] = link[T]{n, last, 0}
	l.links[last].next = at
	l.links[0].previous = at
	l.listed++
	return at
}

func (l *Line[T, O]) unlink(at int32) {
	gone := l.links[at]
	l.links[gone.previous].next = gone.next
	l.links[gone.next].previous = gone.previous
	l.links[at] = link[T]{next: l.free}
	l.free = at
	// Renumbering touches every item, so it waits until few are left.
	l.listed--
	if len(l.links) > worthShrinking && l.listed < len(l.links)/32 {
		var order O
		left := slices.Collect(l.list)
		l.links = nil
		l.free = 0
		l.listed = 0
		for _, n := range left {
			*order.Slot(n.item) = Slot(-l.append(n))
		}
	}
}
