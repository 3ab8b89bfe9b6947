package table

// tail is a queue but for its first item. Its two ends are stored with the queue's row, so that most items come and
// go without another row. The items between them are in pages, each a row.
//
// The index lists the pages by their last places. It is a tail too, in a row of its own, which makes the
// whole a tree: a queue of any length is a few rows deep.
type tail[V any] struct {
	front, back run[V]
	// index is 0 if there are no pages.
	index ID
}

func (t *tail[V]) isEmpty() bool { return len(t.front) == 0 && len(t.back) == 0 && t.index == 0 }

func (t *tail[V]) fields(c *Codec, fields Fields[V]) {
	t.front.fields(c, fields)
	t.back.fields(c, fields)
	Number(c, &t.index)
}

// Order holds the pages of the queues of one kind.
type Order[V any] struct {
	set *Set
	// width is the most items in a page, a front or a back.
	width int
	pages Table[ID, run[V]]
}

// NewOrder adds an order to a set. Wide pages mean fewer rows, and larger ones.
func NewOrder[V any](set *Set, width int, fields Fields[V]) *Order[V] {
	pageFields := func(page *run[V], c *Codec) { page.fields(c, fields) }
	return &Order[V]{set: set, width: width, pages: New[ID](set, pageFields)}
}

// indexes are those of all the queues of a set.
type indexes struct {
	rows Table[ID, tail[ID]]
	*Order[ID]
}

func newIndexes(set *Set) indexes {
	const width = 32
	rowFields := func(index *tail[ID], c *Codec) { index.fields(c, NumberFields) }
	return indexes{New[ID](set, rowFields), NewOrder(set, width, NumberFields[ID])}
}

// pagesFrom returns the next few entries of a tail's index, from that of the page which reaches a place.
func (o *Order[V]) pagesFrom(t *tail[V], place Place) run[ID] {
	inBack := len(t.back) > 0 && t.back[0].Compare(place) <= 0
	if t.index == 0 || inBack {
		return nil
	}
	all := o.set.indexes
	return all.runFrom(all.rows.Visit(t.index), place)
}

// runFrom returns the next few items, from a place on. There are none only at the tail's end.
func (o *Order[V]) runFrom(t *tail[V], place Place) run[V] {
	if t.front.reaches(place) {
		return t.front.from(place)
	}
	if entries := o.pagesFrom(t, place); len(entries) > 0 {
		return o.pages.Visit(entries[0].Value).from(place)
	}
	return t.back.from(place)
}

// wantStart returns the first run of a tail if that is in memory, and else wants the next row on the way to it.
func (o *Order[V]) wantStart(t *tail[V]) run[V] {
	switch {
	case len(t.front) > 0:
		return t.front
	case t.index == 0:
		return t.back
	}
	all := o.set.indexes
	index := all.rows.Want(t.index)
	if index == nil {
		return nil
	}
	entries := all.wantStart(index)
	if len(entries) == 0 {
		return nil
	}
	if page := o.pages.Want(entries[0].Value); page != nil {
		return *page
	}
	return nil
}

// wantEnd wants the index of a tail whose back is about to become a page.
func (o *Order[V]) wantEnd(t *tail[V]) {
	if len(t.back) < o.width || t.index == 0 {
		return
	}
	all := o.set.indexes
	if index := all.rows.Want(t.index); index != nil {
		all.wantEnd(index)
	}
}

func (o *Order[V]) insert(t *tail[V], item Item[V]) {
	half := (o.width + 1) / 2
	if t.front.reaches(item.Place) {
		t.front = t.front.with(item)
		if len(t.front) > o.width {
			o.addPage(t, t.front[half:])
			t.front = t.front[:half]
		}
		return
	}
	if entries := o.pagesFrom(t, item.Place); len(entries) > 0 {
		page := o.pages.Edit(entries[0].Value)
		*page = page.with(item)
		if len(*page) > o.width {
			o.addPage(t, (*page)[:half])
			*page = (*page)[half:]
		}
		return
	}
	if len(t.back) == o.width && !t.back.reaches(item.Place) {
		o.addPage(t, t.back)
		t.back = nil
	}
	t.back = t.back.with(item)
	if len(t.back) > o.width {
		o.addPage(t, t.back[:half])
		t.back = t.back[half:]
	}
}

func (o *Order[V]) remove(t *tail[V], place Place) {
	if t.front.reaches(place) {
		t.front = t.front.without(place)
		return
	}
	entries := o.pagesFrom(t, place)
	if len(entries) == 0 {
		t.back = t.back.without(place)
		return
	}
	entry := entries[0]
	page := o.pages.Edit(entry.Value)
	*page = page.without(place)
	// A place may hold a name that is to be erased, so the index never keeps one that has gone.
	if place == entry.Place {
		if rest := o.takePage(t, entry); len(rest) > 0 {
			o.addPage(t, rest)
		}
	}
}

// takeFirst removes and returns the first item of a tail that has one.
func (o *Order[V]) takeFirst(t *tail[V]) Item[V] {
	if len(t.front) == 0 && t.index != 0 {
		t.front = o.takePage(t, o.pagesFrom(t, Place{})[0])
	}
	holder := &t.front
	if len(t.front) == 0 {
		holder = &t.back
	}
	first := (*holder)[0]
	*holder = holder.withoutFirst()
	return first
}

func (o *Order[V]) addPage(t *tail[V], items run[V]) {
	id := o.set.newID()
	*o.pages.Insert(id) = items
	o.set.Grow(len(items) * sizeOf[Item[V]]())
	all := o.set.indexes
	if t.index == 0 {
		t.index = o.set.newID()
		all.rows.Insert(t.index)
	}
	all.insert(all.rows.Edit(t.index), Item[ID]{items.last(), id})
}

func (o *Order[V]) takePage(t *tail[V], entry Item[ID]) run[V] {
	items := *o.pages.Get(entry.Value)
	o.pages.Delete(entry.Value)
	all := o.set.indexes
	index := all.rows.Edit(t.index)
	all.remove(index, entry.Place)
	if index.isEmpty() {
		all.rows.Delete(t.index)
		t.index = 0
	}
	return items
}
