package table

// Cell is a table of one row, which is always there and always in memory.
type Cell[V any] struct {
	set         *Set
	key         []byte
	fields      Fields[V]
	row, before V
	change      uint64
	dirty       bool
}

// NewCell adds a cell to a set.
func NewCell[V any](set *Set, fields Fields[V]) *Cell[V] {
	c := &Cell[V]{set: set, fields: fields}
	c.key = []byte{set.join(c)}
	if stored := set.get(c.key); stored != nil {
		decode(stored, &c.row, fields)
	}
	return c
}

// Get returns the row, which the caller must not change.
func (c *Cell[V]) Get() *V { return &c.row }

// Edit returns the row for the caller to change.
func (c *Cell[V]) Edit() *V {
	if change := c.set.change; change != 0 && c.change != change {
		c.change = change
		c.before = c.row
		c.set.changed = append(c.set.changed, c)
	}
	c.dirty = true
	return &c.row
}

func (c *Cell[V]) endChange(undo bool) {
	if undo {
		c.row = c.before
	}
}

func (c *Cell[V]) unwritten(toWrite bool) (func(*encoder), func()) {
	row := c.row
	dirty := c.dirty
	c.dirty = dirty && !toWrite
	return func(e *encoder) {
		if dirty {
			value, _ := encode(&e.codec, &row, c.fields)
			e.add(c.key, value)
		}
	}, func() {}
}

func (*Cell[V]) evict() bool { return false }
