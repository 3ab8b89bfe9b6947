package group

import (
	"iter"

	"github.com/parley/parley/actors/internal/heap"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Upper bounds on the JSON of a delivery and of a message, less their texts of varying length.
const (
	deliveryBytes = 192
	messageBytes  = 320
)

// Select shows the group's state and its next messages. It changes nothing.
type Select struct {
	Max int
	// Endpoint narrows the choice to one dialog.
	Endpoint events.EndpointID
	// Shown holds the ids of messages to pass over.
	Shown map[uint64]bool
	// Peek goes on past a failed message, which is otherwise delivered alone. It starts after the
	// first Offset messages.
	Peek   bool
	Offset int
	// Room is how many bytes the reply has left. The answer's size is taken off.
	Room int

	Delivery messages.Delivery
	// Refs has one for each message of the delivery.
	Refs []Ref
	// Cramped tells that the state or a message was left out for lack of room.
	Cramped bool
}

func (s *Select) run(g *group) {
	s.Delivery = messages.Delivery{Group: g.name, State: g.state, Version: g.version, Messages: []messages.Message{}}
	if !s.fit(deliveryBytes+messages.QuotedSize(g.name)+len(g.state)) || s.Max == 0 || g.depth == 0 {
		return
	}
	head := g.byTurn.First().turn()
	switch {
	case head.head.Failure != nil && !s.Peek:
		if s.Endpoint == 0 || s.Endpoint == head.lane.endpoint.Side() {
			s.take(head.lane, head.head)
		}
	case s.Endpoint != 0:
		s.takeFrom(g.endpoints[s.Endpoint])
	case g.byTurn.Len() == 1:
		s.takeFrom(head.lane)
	default:
		for l, message := range g.inOrder() {
			if !s.take(l, message) {
				return
			}
		}
	}
}

func (s *Select) takeFrom(l *lane) {
	for _, message := range l.inbox.all() {
		if !s.take(l, message) {
			return
		}
	}
}

// take adds a message, and reports whether to go on.
func (s *Select) take(l *lane, m *Message) bool {
	if s.Shown[m.Id] {
		return true
	}
	if s.Offset > 0 {
		s.Offset--
		return true
	}
	message := messages.Message{
		Seq: m.Seq, Type: m.Type, SentAt: events.Time(m.SentAt), Headers: m.Headers, Name: l.timer,
		Attempt: int(m.Failure.GetAttempts()) + 1, LastFailure: m.Failure.GetReason(),
	}
	if e := l.endpoint; e != nil {
		message.Dialog, message.Handle = events.DialogName(e.Side().Dialog()), e.HandleName()
		message.Contract, message.From, message.Label, message.OneWay = e.Contract, e.Peer, e.Label, e.OneWay
	}
	size := messageBytes + m.Form.WireSize(m.Body) + message.Headers.Size()
	for _, text := range [...]string{message.Handle, message.Type, message.Contract, message.From, message.LastFailure, message.Label, message.Name} {
		size += messages.QuotedSize(text)
	}
	if !s.fit(size) {
		return false
	}
	message.Body = m.Form.Body(m.Body)
	s.Delivery.Messages = append(s.Delivery.Messages, message)
	s.Refs = append(s.Refs, Ref{l.name(), m.Id})
	return len(s.Refs) < s.Max
}

func (s *Select) fit(size int) bool {
	if s.Cramped = size > s.Room; !s.Cramped {
		s.Room -= size
	}
	return !s.Cramped
}

// cursor is a lane that is being merged with the others, and what is left of it.
type cursor struct {
	turn
	rest []*Message
	slot heap.Slot
}

type cursorOrder struct{}

func (cursorOrder) Less(a, b *cursor) bool    { return a.before(b.turn) }
func (cursorOrder) Slot(c *cursor) *heap.Slot { return &c.slot }

// inOrder merges the lanes in the order of delivery. A lane joins the merge only once its parent
// in byTurn has been served, so the cost follows the messages taken, not the number of lanes.
func (g *group) inOrder() iter.Seq2[*lane, *Message] {
	return func(yield func(*lane, *Message) bool) {
		var merging heap.Heap[cursor, cursorOrder]
		join := func(l *lane) { merging.Place(&cursor{turn: l.turn(), rest: l.inbox.all()}, true) }
		join(g.byTurn.First())
		for next := merging.First(); next != nil && yield(next.lane, next.head); next = merging.First() {
			fresh := len(next.rest) == next.lane.inbox.len()
			if next.rest = next.rest[1:]; len(next.rest) > 0 {
				next.head, next.oldest = next.rest[0], oldestOf(next.rest)
			}
			merging.Place(next, len(next.rest) > 0)
			if fresh {
				for _, child := range g.byTurn.Children(next.lane) {
					join(child)
				}
			}
		}
	}
}
