package group

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Transmission is what one endpoint emits for another, or rarely for itself: a message, or a notice that the dialog
// is over. It holds all that the receiver needs, and is a command to the receiver's group.
type Transmission struct {
	To events.EndpointID
	// Message is nil in a notice.
	Message *events.Message
	// Body is the message's, or the error of a notice. A notice without one is a plain end.
	Body []byte
	// Seq is that of an end or an error.
	Seq int64
	// Trace is that of the cause of an end or an error, if any.
	Trace *events.Trace
	// Target comes with a dialog's first message. It is the endpoint to open in TargetGroup.
	Target      *events.Endpoint
	TargetGroup Name
	// RemoteSender is the endpoint that emits it, and is set only if the receiver is on another broker.
	RemoteSender *events.Endpoint
}

func (t *Transmission) run(g *group) {
	if t.Message == nil {
		g.halt(t.To, t.Body, t.Seq, t.Trace)
		return
	}
	if t.Target != nil {
		t.Target.Trace = events.TraceIn(t.Message.Headers)
		g.open(t.Target)
	}
	g.queue(Lane{Endpoint: t.To}, t.Message, t.Body)
}

// Open adds the endpoint of a dialog that begins here.
type Open struct {
	Endpoint *events.Endpoint
}

func (o *Open) run(g *group) { g.open(o.Endpoint) }

func (g *group) open(endpoint *events.Endpoint) {
	endpoint.OpenedAt = g.current.Time
	g.emit(&events.Event{Fact: &events.Event_EndpointOpened{EndpointOpened: endpoint}})
}

// Post makes a one-way dialog, which has only its target's endpoint, and queues its message, now or when it is due.
type Post struct {
	Endpoint *events.Endpoint
	Message  content.Loaded
	Due      Due
}

func (p *Post) run(g *group) {
	p.Endpoint.OneWay = true
	g.open(p.Endpoint)
	p.Message.Id = g.current.NextMessage()
	if p.Due.At == 0 {
		g.queue(Lane{Endpoint: p.Endpoint.Side()}, p.Message.Message, p.Message.Body)
		return
	}
	set := p.Due.timer(Lane{Endpoint: p.Endpoint.Side()})
	set.Message = p.Message.Message
	set.Body = g.current.AddBody(p.Message.Body)
	g.emitTimer(set)
}

func (g *group) queue(to Lane, message *events.Message, body []byte) {
	g.emit(g.current.Arena().Queued(to.Endpoint, to.Timer, message, g.current.AddBody(body), nil))
}

// Send numbers a message, and emits it for the other side. On a dialog that is closed it is refused or,
// if Lenient, goes nowhere.
type Send struct {
	Endpoint events.EndpointID
	Message  content.Loaded
	Lenient  bool

	Sent    bool
	Refusal *messages.Error
}

func (s *Send) run(g *group) {
	l := g.endpoint(s.Endpoint)
	if l.endpoint.OneWay {
		// A handler need not know whether it was sent a post, so its reply is no dead letter.
		s.refuse(l, "is a post, which takes no reply")
		return
	}
	message := s.Message.Message
	message.Id = g.current.NextMessage()
	message.Seq = l.sent
	switch l.status {
	case events.EndpointStatus_ENDPOINT_OPEN:
		s.Sent = true
		g.emit(g.sentEvent(s.Endpoint, message))
		g.outbound = append(g.outbound, g.transmission(l, s.Message))
	case events.EndpointStatus_ENDPOINT_PEER_ENDED:
		s.refuse(l, "has been ended by the other side; end it too")
		g.buryLate(l, s.Message, "the other side had ended the dialog")
	default:
		s.refuse(l, "has failed; receive its error, and end it")
		g.buryLate(l, s.Message, "the dialog had failed")
	}
}

func (s *Send) refuse(l *lane, problem string) {
	if !s.Lenient {
		handle := messages.Quote(l.endpoint.HandleName())
		s.Refusal = messages.DialogClosed.Errorf("the dialog with handle %s %s", handle, problem)
	}
}

func (g *group) transmission(from *lane, message content.Loaded) Transmission {
	own := from.endpoint
	t := Transmission{To: own.Side().Peer(), Message: message.Message, Body: message.Body}
	if own.Remote != nil {
		t.RemoteSender = own
	}
	if t.To.Role() != messages.Target || message.Seq != 0 {
		return t
	}
	t.TargetGroup = Name{Owner: own.Peer, Name: own.PeerGroupName()}
	t.Target = &events.Endpoint{
		Id: uint64(t.To), Peer: g.name.Owner, Contract: own.Contract, ContractRevision: own.ContractRevision,
		ExpiresAt: g.clock.Time(from.expiresAt),
	}
	// A reply that comes after the initiator has gone is filed under its group.
	if g.name.Name != own.Side().Group() {
		t.Target.PeerGroup = g.name.Name
	}
	return t
}

// Bounce tells the sender's group that a message has found no other side. Its dialog fails.
type Bounce struct {
	Transmission Transmission
	Fault        messages.DialogError
}

func (b *Bounce) run(g *group) {
	t := &b.Transmission
	sender := t.To.Peer()
	g.halt(sender, errorBody(&b.Fault), noSeq, events.TraceIn(t.Message.Headers))
	bury := g.buryUndelivered
	if b.Fault.Code == messages.ErrorPeerGone {
		bury = g.buryLate
	}
	bury(g.endpoint(sender), content.Loaded{Message: t.Message, Body: t.Body}, b.Fault.Description)
}

// buryLate is buryUndelivered for a message that came after the end of its dialog.
func (g *group) buryLate(from *lane, message content.Loaded, reason string) {
	if !message.BestEffort {
		g.buryUndelivered(from, message, reason)
	}
}

// buryUndelivered files a message that could not be sent under the side that it was for.
func (g *group) buryUndelivered(from *lane, message content.Loaded, reason string) {
	peer := from.endpoint.Side().Peer()
	death := g.deathAt(from.endpoint, messages.DeadUndelivered, reason)
	death.Service = from.endpoint.Peer
	death.From = g.name.Owner
	death.Endpoint = uint64(peer)
	death.Group = from.endpoint.PeerGroupName()
	if from.endpoint.Remote != nil {
		// Only the other broker knows the name of a group that it has made.
		death.Group = from.endpoint.PeerGroup
	} else if other := g.endpoints.Get(table.ID(peer)); other != nil {
		death.Group = other.group.Name
	}
	g.dead.Bury(death, &message, nil)
}

// Consume removes messages that have been handled.
type Consume struct {
	Refs []Ref

	// Messages gains them all.
	Messages []*content.Message
	// Posts gains those of them that were one-way, whose dialogs the caller must end.
	Posts []ConsumedPost
}

// ConsumedPost is the message of a one-way dialog. Its body can be read until its entry ends.
type ConsumedPost struct {
	Endpoint events.EndpointID
	Message  *content.Message
}

func (c *Consume) run(g *group) {
	for _, ref := range c.Refs {
		message := g.message(ref)
		c.Messages = append(c.Messages, message)
		if ref.Endpoint.Role() == messages.Target && g.endpoint(ref.Endpoint).endpoint.OneWay {
			c.Posts = append(c.Posts, ConsumedPost{ref.Endpoint, message})
		}
		g.emit(g.current.Arena().Consumed(ref.Endpoint, ref.Timer, ref.ID))
	}
}

// Leave lets an endpoint go, with its messages and timer. Another group must [Join] it in the same entry.
type Leave struct {
	Endpoint events.EndpointID
}

func (l *Leave) run(g *group) {
	g.emit(&events.Event{Fact: &events.Event_EndpointLeft{EndpointLeft: Lane{Endpoint: l.Endpoint}.toProto()}})
}

// Join takes an endpoint that has left its group.
type Join struct {
	Endpoint events.EndpointID
}

func (j *Join) run(g *group) {
	g.emit(&events.Event{Fact: &events.Event_EndpointJoined{EndpointJoined: Lane{Endpoint: j.Endpoint}.toProto()}})
}
