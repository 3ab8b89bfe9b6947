package broker

import (
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// side is the broker's index entry for an endpoint: what is fixed, and where it lives.
type side struct {
	*events.Endpoint
	group    *groupRef
	haltedAt int64
}

// halt orders a service's half-ended dialogs by age.
type halt struct {
	at       int64
	endpoint events.EndpointID
}

func (h halt) before(other halt) bool {
	return h.at < other.at || h.at == other.at && h.endpoint < other.endpoint
}

func (b *Broker) side(id events.EndpointID) *side { return b.sideByID[id] }

// findHandle returns the endpoint that a service knows by this handle, or nil.
func (b *Broker) findHandle(q *queue, handle string) *side {
	if !messages.IsGenerated(handle) {
		return q.handles[handle]
	}
	if s := b.side(events.ParseHandle(handle)); s != nil && s.group.queue == q && s.Handle == "" {
		return s
	}
	return nil
}

func unknownHandle(q *queue, handle string) *messages.Error {
	return messages.UnknownHandle.Errorf("service %s has no dialog with handle %s: it has ended, or was never begun",
		messages.Quote(q.name), messages.Quote(handle))
}

// index follows an event that a group has applied.
func (b *Broker) index(ref *groupRef, event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_EndpointOpened:
		b.replaceSide(nil, &side{Endpoint: fact.EndpointOpened, group: ref})
	case *events.Event_EndpointClosed:
		b.replaceSide(b.side(events.EndpointID(fact.EndpointClosed.Endpoint)), nil)
	case *events.Event_EndpointHalted:
		s := b.side(events.EndpointID(fact.EndpointHalted.Endpoint))
		b.replaceSide(s, &side{s.Endpoint, ref, fact.EndpointHalted.At})
	case *events.Event_EndpointJoined:
		s := b.side(events.EndpointID(fact.EndpointJoined.Endpoint))
		b.replaceSide(s, &side{s.Endpoint, ref, s.haltedAt})
	}
}

func (b *Broker) replaceSide(before, after *side) {
	b.swapSide(before, after)
	b.change.OnUndo(&b.log, func() { b.swapSide(after, before) })
}

func (b *Broker) swapSide(out, in *side) {
	if out != nil {
		q := out.group.queue
		b.sides.Delete(out.Side())
		delete(b.sideByID, out.Side())
		out.group.endpoints--
		q.endpoints--
		if out.Handle != "" {
			delete(q.handles, out.Handle)
		}
		if out.haltedAt != 0 {
			q.halfEnded.Delete(halt{out.haltedAt, out.Side()})
		}
	}
	if in != nil {
		q := in.group.queue
		b.sides.Set(in.Side(), in)
		b.sideByID[in.Side()] = in
		in.group.endpoints++
		q.endpoints++
		if in.Handle != "" {
			q.handles[in.Handle] = in
		}
		if in.haltedAt != 0 {
			q.halfEnded.Set(halt{in.haltedAt, in.Side()})
		}
	}
}
