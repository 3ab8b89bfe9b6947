// Package change holds the entry that is being made or replayed, which all parts of the broker share.
package change

import "github.com/parley/parley/messages/events"

// Change is the entry being made, or replayed. The actors that a request reaches share it.
type Change struct {
	*events.Entry
	// Position is where the entry stands in the journal.
	Position uint64
	// VersionOffset is 0 until a restore; see [Change.Version].
	VersionOffset uint64
	// Origin marks the messages that this leader makes.
	Origin uint64

	// arena serves the entry being made or, between entries, the next.
	arena     *Arena
	bodyIndex map[*byte]uint32
}

// Start turns to the next entry.
func (c *Change) Start(entry *events.Entry, position uint64) {
	c.Entry = entry
	c.Position = position
	c.bodyIndex = nil
}

// Arena returns the memory from which the entry's events are made.
func (c *Change) Arena() *Arena {
	if c.arena == nil {
		c.arena = newArena()
	}
	return c.arena
}

// TakeArena returns the arena of an entry that is finished. The next entry gets another.
func (c *Change) TakeArena() *Arena {
	finished := c.Arena()
	c.arena = nil
	c.Entry = nil
	return finished
}

// NextMessage draws a message id.
func (c *Change) NextMessage() uint64 {
	c.LastMessage++
	return c.LastMessage
}

// Version returns that of the keys and states which the entry sets.
func (c *Change) Version() uint64 { return c.Position + c.VersionOffset }

// NextDialog draws a dialog number.
func (c *Change) NextDialog() uint64 {
	c.LastDialog++
	return c.LastDialog
}

// Add appends an event. Its owner must apply it.
func (c *Change) Add(event *events.Event) { c.Events = append(c.Events, event) }

// AddBody adds content unless the entry holds that very slice already.
func (c *Change) AddBody(content []byte) uint32 {
	// Most entries have a few bodies, for which a map would cost more than it saves.
	const searched = 8
	if len(content) == 0 {
		return 0
	}
	for i, body := range c.Bodies[:min(len(c.Bodies), searched)] {
		if &body[0] == &content[0] {
			return uint32(i + 1)
		}
	}
	if index, held := c.bodyIndex[&content[0]]; held {
		return index
	}
	c.Bodies = append(c.Bodies, content)
	if len(c.Bodies) > searched {
		if c.bodyIndex == nil {
			c.bodyIndex = map[*byte]uint32{}
		}
		c.bodyIndex[&content[0]] = uint32(len(c.Bodies))
	}
	return uint32(len(c.Bodies))
}
