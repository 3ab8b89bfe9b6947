package group

import (
	"github.com/parley/parley/actors/internal/heap"
	"github.com/parley/parley/messages/events"
)

// merge walks lanes in the order of delivery. A lane joins only once its parent in byTurn has been
// served, so the cost follows the messages taken, not the number of lanes.
type merge struct {
	mark
	group   *group
	cursors heap.Heap[cursor, cursorOrder]
}

// mark tells which selection may go on with a merge.
type mark struct {
	// endpoint is set if only that one is walked.
	endpoint events.EndpointID
	view     uint64
	offset   int
}

// cursor is a lane that is being merged with the others, and what is left of it.
type cursor struct {
	turn
	rest []*Message
	slot heap.Slot
}

type cursorOrder struct{}

func (cursorOrder) Rank(*cursor) int64        { return 0 }
func (cursorOrder) Before(a, b *cursor) bool  { return a.before(b.turn) }
func (cursorOrder) Slot(c *cursor) *heap.Slot { return &c.slot }

func (g *group) merge(only events.EndpointID) *merge {
	m := &merge{mark: mark{endpoint: only}, group: g}
	if only == 0 {
		m.join(g.byTurn.First())
	} else if l := g.endpoint(only); l.inbox.len() > 0 {
		m.join(l)
	}
	return m
}

func (m *merge) join(l *lane) { m.cursors.Place(&cursor{turn: l.turn(), rest: l.inbox.all()}, true) }

// pass moves past the head of the first cursor.
func (m *merge) pass(first *cursor) {
	fresh := len(first.rest) == first.lane.inbox.len()
	if first.rest = first.rest[1:]; len(first.rest) > 0 {
		first.head, first.oldest = first.rest[0], oldestOf(first.rest)
	}
	m.cursors.Place(first, len(first.rest) > 0)
	if fresh && m.endpoint == 0 {
		for child := range m.group.byTurn.Children(first.lane) {
			m.join(child)
		}
	}
}
