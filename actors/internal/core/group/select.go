package group

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Select shows the group's state and its next messages. It changes nothing.
type Select struct {
	Max int
	// Endpoint narrows the choice to one dialog.
	Endpoint events.EndpointID
	// Shown holds the ids of messages to pass over.
	Shown map[uint64]bool
	// ShownTo numbers the grant that was shown them, and ShowingTo the grant that this one will make.
	ShownTo, ShowingTo uint64
	// Peek goes on past a failed message, which is otherwise delivered alone. It starts after the
	// first Offset messages.
	Peek   bool
	Offset int
	// Admits, if set, ends the delivery at the first message that it refuses. It is told how many are taken.
	Admits func(m *content.Message, taken int) bool
	// BytesLeft is how many bytes the reply has left. The answer's size is taken off.
	BytesLeft int

	Delivery messages.Delivery
	// Refs has one for each message of the delivery.
	Refs []Ref
	// OutOfSpace tells that the state or a message was left out for lack of room.
	OutOfSpace bool
}

func (s *Select) run(g *group) {
	h := g.header()
	s.Delivery = messages.Delivery{Group: g.name.Name, Version: h.state.Version, Messages: []messages.Message{}}
	if !s.fit(jsonsize.Delivery(g.name.Name, g.holdings.Size(h.state.Body))) {
		return
	}
	if h.records != nil && h.records.next != 0 {
		s.Delivery.NextRecord = uint64(h.records.next)
		s.Delivery.RecordSum = h.records.sum
	}
	s.Delivery.State = g.holdings.Read(h.state.Body)
	if s.Max == 0 || h.depth == 0 {
		return
	}
	switch next := h.next(); {
	case h.failed.Len() > 0 && !s.Peek:
		if s.Endpoint == 0 || s.Endpoint == next.Endpoint {
			l := g.lane(g.name, next)
			s.take(g, l, l.inbox.First())
		}
	case s.Peek || s.Shown != nil:
		s.takeOnward(g)
	case s.Endpoint != 0:
		s.takeFrom(g, g.endpoint(s.Endpoint))
	case h.waiting.Len() == 1 || s.Max == 1:
		s.takeFrom(g, g.lane(g.name, next))
	default:
		s.takeMerged(g, g.merge(0, false))
	}
}

// takeOnward starts where the selection before it stopped, if it can, so that a series of pages or
// receives does not pass over the same messages again and again.
func (s *Select) takeOnward(g *group) {
	from := bookmarkKey{s.Endpoint, s.ShownTo, s.Offset}
	rest := g.bookmarks[g.name]
	if rest != nil && rest.bookmarkKey == from {
		s.Offset = 0
	} else {
		rest = g.merge(s.Endpoint, s.Peek)
	}
	s.takeMerged(g, rest)
	delete(g.bookmarks, g.name)
	if len(s.Refs) == 0 || rest.joined.Len() == 0 {
		return
	}
	const maxBookmarks = 256
	if len(g.bookmarks) == maxBookmarks {
		clear(g.bookmarks)
	}
	g.bookmarks[g.name] = rest
	rest.grant = s.ShowingTo
	if s.Peek {
		rest.offset = from.offset + len(s.Refs)
	}
}

func (s *Select) takeMerged(g *group, rest *merge) {
	for next := rest.joined.First(); next != nil && s.take(g, &next.lane, next.head); next = rest.joined.First() {
		rest.room = s.Max - len(s.Refs)
		rest.pass(next)
	}
}

func (s *Select) takeFrom(g *group, l *lane) {
	reader := g.holdings.Reader(&l.inbox)
	for len(s.Refs) < s.Max && reader.Head() != nil && s.take(g, l, reader.Head()) {
		reader.Pass()
	}
}

// take adds a message or passes over it. It reports false if the delivery is full.
func (s *Select) take(g *group, l *lane, m *content.Message) bool {
	if len(s.Refs) == s.Max {
		return false
	}
	if s.Shown[m.Id] {
		return true
	}
	if s.Offset > 0 {
		s.Offset--
		return true
	}
	if s.Admits != nil && !s.Admits(m, len(s.Refs)) {
		return false
	}
	if g.holdings.Size(m.Body) > s.BytesLeft {
		// It is not worth reading.
		s.OutOfSpace = true
		return false
	}
	message := l.show(m)
	body := g.holdings.Read(m.Body)
	if !s.fit(jsonsize.Message(&message, m.Form.WireSize(body))) {
		return false
	}
	message.Body = m.Form.Body(body)
	s.Delivery.Messages = append(s.Delivery.Messages, message)
	s.Refs = append(s.Refs, Ref{l.name(), m.Id})
	return true
}

// show returns one of the lane's messages as it is delivered, but for its body.
func (l *lane) show(m *content.Message) messages.Message {
	failure := m.Failure.OrZero()
	message := messages.Message{
		ID: m.WireID(), Seq: m.Seq, Type: m.Type, SentAt: events.Time(m.SentAt), Headers: m.Headers, Name: l.timer,
		Subject: m.Subject, Attempt: failure.Attempts + 1, LastFailure: failure.Reason,
	}
	if e := l.endpoint; e != nil {
		message.Dialog = e.DialogName()
		if m.FirstDialog != 0 {
			message.Dialog = events.DialogNameAt(m.FirstDialog, m.FirstBroker)
		}
		message.Handle = e.HandleName()
		message.Contract = e.Contract
		message.From = e.Peer
		message.Label = e.Label
		message.OneWay = e.OneWay
	}
	return message
}

func (s *Select) fit(size int) bool {
	s.OutOfSpace = size > s.BytesLeft
	if !s.OutOfSpace {
		s.BytesLeft -= size
	}
	return !s.OutOfSpace
}
