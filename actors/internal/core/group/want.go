package group

import (
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// The functions here name the rows that are about to be used, for [table.Set.Preload].

// Want is for any change to a group, such as a post.
func (all *Groups) Want(name Name) {
	if h := all.headers.Want(name); h != nil {
		all.lanes.WantEnd(&h.lanes)
		all.waiting.WantEnd(h.waiting.Top())
	}
}

// WantNext is for a delivery from a group, and for consuming it.
func (all *Groups) WantNext(name Name) {
	h := all.headers.Want(name)
	if h == nil || h.depth == 0 {
		return
	}
	all.waiting.WantSecond(h.waiting.Top())
	l := all.wantLane(name, h.next())
	if l == nil {
		return
	}
	all.holdings.WantSecond(&l.inbox)
	if l.endpoint.GetOneWay() {
		all.lanes.WantSecond(&h.lanes)
	}
}

// WantDue is for a group whose first deadline has come.
func (all *Groups) WantDue(name Name) {
	if h := all.headers.Want(name); h != nil && h.deadlines.Len() > 0 {
		all.WantLane(name, laneAt(h.deadlines.First().Place))
	}
}

// WantLane is for a change to one of a group's lanes.
func (all *Groups) WantLane(group Name, name Lane) { all.wantLane(group, name) }

func (all *Groups) wantLane(group Name, name Lane) *lane {
	if name.Timer != "" {
		return all.timers.Want(timerKey(group, name.Timer))
	}
	return all.endpoints.Want(table.ID(name.Endpoint))
}

// WantDialog is for an operation on a handle. It passes on the groups of both sides, once they are known.
func (all *Groups) WantDialog(service, handle string, wantGroup func(Name)) {
	var id events.EndpointID
	if messages.IsGenerated(handle) {
		id = events.ParseHandle(handle)
	} else if chosen := all.handles.Want(table.Name{Owner: service, Name: handle}); chosen != nil {
		id = *chosen
	}
	if id == 0 {
		return
	}
	own := all.endpoints.Want(table.ID(id))
	if own == nil {
		return
	}
	wantGroup(own.group)
	if own.endpoint.OneWay {
		return
	}
	if peer := all.endpoints.Want(table.ID(id.Peer())); peer != nil {
		wantGroup(peer.group)
	}
}
