package group

import (
	"cmp"
	"iter"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// EndpointInfo is what other packages may know of an endpoint, as it was when it was looked up.
type EndpointInfo struct {
	*events.Endpoint
	Group Name
	// Lifetime replaces the endpoint's ExpiresAt, which is out of date once the clock has been set back.
	Lifetime change.Deadline
	Status   events.EndpointStatus
	// End is the message that tells of the peer's end, while that waits.
	End *content.Message
}

// ID tells the endpoint's dialog, and which side of it this is.
func (e EndpointInfo) ID() events.EndpointID { return e.Side() }

func (l *lane) info() EndpointInfo {
	return EndpointInfo{l.endpoint, l.group, l.expiresAt, l.status, l.inbox.Notice(messages.TypeEnd)}
}

// HasUnread reports whether an endpoint holds any message other than its peer's end.
func (all *Groups) HasUnread(id events.EndpointID) bool {
	l := all.endpoints.Get(table.ID(id))
	if l == nil {
		return false
	}
	unread := l.inbox.Len()
	if l.inbox.Notice(messages.TypeEnd) != nil {
		unread--
	}
	return unread > 0 || l.delayed != nil
}

// EndpointCount returns the number of endpoints.
func (all *Groups) EndpointCount() int { return all.endpoints.Len() }

// FindEndpoint returns an endpoint by its id.
func (all *Groups) FindEndpoint(id events.EndpointID) (EndpointInfo, bool) {
	if l := all.endpoints.Get(table.ID(id)); l != nil {
		return l.info(), true
	}
	return EndpointInfo{}, false
}

// GroupOf returns the group that an endpoint is in.
func (all *Groups) GroupOf(id events.EndpointID) (Name, bool) {
	if l := all.endpoints.Get(table.ID(id)); l != nil {
		return l.group, true
	}
	return Name{}, false
}

// FindHandle returns the endpoint that a service knows by a handle.
func (all *Groups) FindHandle(service, handle string) (EndpointInfo, bool) {
	if messages.IsGenerated(handle) {
		s, found := all.FindEndpoint(events.ParseHandle(handle))
		return s, found && s.Group.Owner == service && s.Handle == ""
	}
	if handle == "" {
		return EndpointInfo{}, false
	}
	if id := all.handles.Get(table.Name{Owner: service, Name: handle}); id != nil {
		return all.FindEndpoint(*id)
	}
	return EndpointInfo{}, false
}

// PlacedEndpoints yields the endpoints from an id on: those of one group or, if its name is empty, of all.
func (all *Groups) PlacedEndpoints(
	group Name, from events.EndpointID,
) iter.Seq2[events.EndpointID, *messages.PlacedEndpoint] {
	lanes := all.endpoints.From(table.ID(from))
	if group.Name != "" {
		lanes = all.endpointsOf(group, from)
	}
	return func(yield func(events.EndpointID, *messages.PlacedEndpoint) bool) {
		for id, l := range lanes {
			placed := messages.PlacedEndpoint{Service: l.group.Owner, Group: l.group.Name, Endpoint: all.describe(l)}
			placed.GoneAt = events.Time(all.clock.Time(l.goneAt))
			placed.PeerBroker = l.endpoint.Remote.GetBroker()
			if !yield(events.EndpointID(id), &placed) {
				return
			}
		}
	}
}

func (all *Groups) endpointsOf(group Name, from events.EndpointID) iter.Seq2[table.ID, *lane] {
	return func(yield func(table.ID, *lane) bool) {
		h := cmp.Or(all.headers.Get(group), &emptyHeader)
		for item := range all.lanes.From(&h.lanes, Lane{Endpoint: max(from, 1)}.at(0)) {
			if !yield(table.ID(item.Tie), all.endpoints.Visit(table.ID(item.Tie))) {
				return
			}
		}
	}
}

func (all *Groups) describe(l *lane) messages.Endpoint {
	statuses := [...]messages.EndpointStatus{messages.EndpointOpen, messages.EndpointPeerEnded, messages.EndpointError}
	e := l.endpoint
	return messages.Endpoint{
		Dialog: e.DialogName(), Handle: e.HandleName(), Label: e.Label, Peer: e.Peer,
		Role: e.Side().Role(), Status: statuses[l.status], Contract: e.Contract, Priority: int(e.Priority),
		OneWay: e.OneWay, Waiting: l.inbox.Len(), Since: events.Time(cmp.Or(l.haltedAt, e.OpenedAt)),
		ExpiresAt: events.Time(all.clock.Time(l.expiresAt)), TimerAt: events.Time(all.firesAt(l)),
	}
}

// ListEndpoints shows the oldest endpoints that fit.
type ListEndpoints struct {
	// BytesLeft is how many bytes the reply has left. The answer's size is taken off.
	BytesLeft int
	// Max cuts the list before [messages.MaxListedEndpoints], unless it is 0.
	Max int

	Endpoints []messages.Endpoint
	More      bool
}

func (s *ListEndpoints) run(g *group) {
	s.Endpoints = []messages.Endpoint{}
	for _, l := range g.endpointsOf(g.name, 0) {
		endpoint := g.describe(l)
		size := jsonsize.Endpoint(&endpoint)
		s.More = size > s.BytesLeft || len(s.Endpoints) == messages.MaxListedEndpoints ||
			s.Max > 0 && len(s.Endpoints) == s.Max
		if s.More {
			return
		}
		s.BytesLeft -= size
		s.Endpoints = append(s.Endpoints, endpoint)
	}
}
