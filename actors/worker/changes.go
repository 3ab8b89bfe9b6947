package worker

import "github.com/parley/parley/messages"

// changes indexes a turn's operations, however they were added, so that the turn sees what it has
// done. Most turns never ask, and pay nothing.
type changes struct {
	indexed int
	// ended, moved and arrived are by handle; begun gives the handle for a label.
	ended, moved, arrived map[string]bool
	begun                 map[string]string
	timers                map[timerID]bool
	keys                  map[keyID]*keyView
}

// timerID has the handle of a dialog's timer, or the name of a group's.
type timerID struct{ handle, name string }

func (tx *Tx) changed() *changes {
	if tx.changes == nil {
		tx.changes = &changes{}
	}
	c := tx.changes
	ops := tx.ops()
	for ; c.indexed < len(ops); c.indexed++ {
		op := &ops[c.indexed]
		here := op.Group == "" || op.Group == tx.Delivery.Group
		switch {
		case op.Kind == messages.OpEnd:
			put(&c.ended, op.Handle, true)
		case op.Kind == messages.OpMove:
			put(&c.moved, op.Handle, !here)
			put(&c.arrived, op.Handle, here)
		case op.Kind == messages.OpTimer && here:
			put(&c.timers, timerID{op.Handle, op.Name}, true)
		case op.Kind == messages.OpBegin && here:
			handle := op.Handle
			if handle == "" {
				handle = messages.BegunBy(c.indexed)
			}
			put(&c.arrived, handle, true)
			if op.Label != "" {
				put(&c.begun, op.Label, handle)
			}
		case op.Kind == messages.OpState:
			view := c.key(keyID{op.Key, op.Global})
			view.pending = append(view.pending, c.indexed)
		}
	}
	return c
}

func (c *changes) key(id keyID) *keyView {
	if c.keys[id] == nil {
		put(&c.keys, id, &keyView{})
	}
	return c.keys[id]
}

// gone reports whether a dialog has left the group.
func (c *changes) gone(handle string) bool { return c.ended[handle] || c.moved[handle] }

// overtake reports whether a message would not have been delivered after these changes.
func (c *changes) overtake(message *messages.Message) bool {
	if c.gone(message.Handle) {
		return true
	}
	return message.Type == messages.TypeTimer && c.timers[timerID{message.Handle, message.Name}]
}

func put[Key comparable, Value any](items *map[Key]Value, key Key, value Value) {
	if *items == nil {
		*items = map[Key]Value{}
	}
	(*items)[key] = value
}
