package group

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/heap"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// merge walks a group's messages in the order of delivery. A lane joins only once the one before it
// has been served, so the cost follows the messages taken, not the number of lanes.
type merge struct {
	bookmarkKey
	// group is a copy, as the merge may outlast its activation.
	group  group
	joined heap.Heap[mergedLane, deliveryOrder]
	// failed and lines have the lanes that have yet to join, in the order of their turns.
	failed table.Cursor[*content.Failure]
	lines  []table.Cursor[int64]
	// newest is the last to join, until it is served.
	newest *mergedLane
	// peeking keeps the lanes that it passes out of the cache.
	peeking bool
	// room is how many more messages the selection may take.
	room int
}

// bookmarkKey tells which selection may go on with a merge.
type bookmarkKey struct {
	// endpoint is set if only that one is walked.
	endpoint events.EndpointID
	grant    uint64
	offset   int
}

// mergedLane is a lane that is being merged with the others, and what is left of it.
type mergedLane struct {
	lane     lane
	reader   content.Reader
	head     *content.Message
	oldestID uint64
	slot     heap.Slot
}

type deliveryOrder struct{}

func (deliveryOrder) Rank(*mergedLane) int64        { return 0 }
func (deliveryOrder) Slot(s *mergedLane) *heap.Slot { return &s.slot }

func (deliveryOrder) Before(a, b *mergedLane) bool {
	mine, theirs := a.head.Failure, b.head.Failure
	switch {
	case mine != nil && theirs != nil:
		return mine.Rank < theirs.Rank
	case mine != nil || theirs != nil:
		return mine != nil
	case a.lane.priority() != b.lane.priority():
		return a.lane.priority() > b.lane.priority()
	default:
		return a.oldestID < b.oldestID
	}
}

func (g *group) merge(only events.EndpointID, peeking bool) *merge {
	m := &merge{bookmarkKey: bookmarkKey{endpoint: only}, group: *g, peeking: peeking}
	if only != 0 {
		if l := g.endpoint(only); l.inbox.Len() > 0 {
			m.join(l)
		}
		return m
	}
	h := g.header()
	m.failed = g.failed.Cursor(&h.failed, table.Place{})
	for _, line := range h.waiting.All() {
		m.lines = append(m.lines, g.waiting.Cursor(line, table.Place{}))
	}
	m.joinNext()
	return m
}

func (m *merge) join(l *lane) {
	joined := &mergedLane{
		lane: *l, reader: m.group.holdings.Reader(&l.inbox), head: l.inbox.First(), oldestID: l.oldestID,
	}
	m.joined.Place(joined, true)
	m.newest = joined
}

func (m *merge) laneAt(place table.Place) *lane {
	name := laneAt(place)
	if m.peeking && name.Timer == "" {
		return m.group.endpoints.Peek(table.ID(name.Endpoint))
	}
	return m.group.lane(m.group.name, name)
}

func (m *merge) joinNext() {
	if next := m.failed.Item(); next != nil {
		m.join(m.laneAt(next.Place))
		m.failed.Pass()
		return
	}
	for ; len(m.lines) > 0; m.lines = m.lines[1:] {
		line := &m.lines[0]
		for next := line.Item(); next != nil; next = line.Item() {
			m.preload(line)
			l := m.laneAt(next.Place)
			line.Pass()
			// Those with a failed message have joined already.
			if l.inbox.First().Failure == nil {
				m.join(l)
				return
			}
		}
	}
}

// preload reads the next lanes of a line together, if the first is not in memory. Each post is a lane.
func (m *merge) preload(line *table.Cursor[int64]) {
	g := &m.group
	if m.peeking || m.room <= 1 || !g.set.Lacks(func() { g.WantLane(g.name, laneAt(line.Item().Place)) }) {
		return
	}
	var lanes []Lane
	count := min(m.room, g.set.Lookahead())
	for ahead := *line; len(lanes) < count && ahead.Item() != nil; ahead.Pass() {
		lanes = append(lanes, laneAt(ahead.Item().Place))
	}
	g.set.Preload(func() {
		for _, name := range lanes {
			g.WantLane(g.name, name)
		}
	})
}

// pass moves past the head of the first source.
func (m *merge) pass(first *mergedLane) {
	first.reader.Pass()
	next := first.reader.Head()
	if next != nil {
		first.head = next
		first.oldestID = first.reader.Oldest().Id
	}
	m.joined.Place(first, next != nil)
	if first == m.newest && m.endpoint == 0 {
		m.newest = nil
		m.joinNext()
	}
}
