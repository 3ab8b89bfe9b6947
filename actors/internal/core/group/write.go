package group

import (
	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages/events"
)

// Write gives the events that rebuild all groups. It goes table by table, which reads the store in order.
func (all *Groups) Write(w content.Writer) {
	for _, l := range all.timers.All() {
		all.writeLane(w, l)
	}
	for _, l := range all.endpoints.All() {
		all.writeLane(w, l)
	}
	// These come last, since any other event counts as activity.
	for name, h := range all.headers.All() {
		all.writeHeader(w, name, h)
	}
}

// Timers returns a group's named timers that have yet to fire.
func (all *Groups) Timers(name Name) (timers []*events.TimerSet) {
	h := all.headers.Get(name)
	if h == nil {
		return nil
	}
	for item := range all.lanes.All(&h.lanes) {
		lane := laneAt(item.Place)
		// The endpoints come after them.
		if lane.Timer == "" {
			break
		}
		if due := all.lane(name, lane).timerAt; due != 0 {
			timers = append(timers, &events.TimerSet{Timer: lane.Timer, DueAt: all.clock.Time(due)})
		}
	}
	return timers
}

func (all *Groups) writeHeader(w content.Writer, name Name, h *header) {
	all.writeRecords(w, name, h.records)
	event := &events.Event{Name: name.Owner, Group: name.Name}
	activeAt := all.clock.Time(h.activeAt)
	if h.state.Exists() {
		event.Fact = &events.Event_StateSet{StateSet: &events.StateSet{
			Body: w.AddBody(h.state.Body), Version: h.state.Version, ExpiresAt: all.clock.Time(h.state.Deadline),
			ActiveAt: activeAt,
		}}
	} else {
		event.Fact = &events.Event_GroupActive{GroupActive: &events.GroupActive{At: activeAt}}
	}
	w.Add(event)
}

func (all *Groups) writeLane(w content.Writer, l *lane) {
	add := func(event *events.Event) {
		event.Name = l.group.Owner
		event.Group = l.group.Name
		w.Add(event)
	}
	id := l.endpoint.GetId()
	if l.endpoint != nil {
		add(&events.Event{Fact: &events.Event_EndpointOpened{EndpointOpened: all.presentEndpoint(l)}})
	}
	if l.sent > 0 {
		sent := &events.MessageSent{Endpoint: id, Seq: l.sent - 1}
		add(&events.Event{Fact: &events.Event_MessageSent{MessageSent: sent}})
	}
	if l.status != events.EndpointStatus_ENDPOINT_OPEN {
		halted := &events.EndpointHalted{
			Endpoint: id, Status: l.status, At: l.haltedAt, GoneAt: all.clock.Time(l.goneAt),
		}
		add(&events.Event{Fact: &events.Event_EndpointHalted{EndpointHalted: halted}})
	}
	if l.timerAt != 0 {
		set := &events.TimerSet{Endpoint: id, Timer: l.timer, DueAt: all.clock.Time(l.timerAt), NotBefore: l.notBefore}
		set.Trace = l.timerTrace
		if l.delayed != nil {
			set.Message = l.delayed.Message
			set.Body = w.AddBody(l.delayed.Body)
		}
		add(&events.Event{Fact: &events.Event_TimerSet{TimerSet: set}})
	}
	for m := range all.holdings.Messages(&l.inbox) {
		queued := &events.MessageQueued{
			Endpoint: id, Timer: l.timer, Message: m.Message, Body: w.AddBody(m.Body),
			Failure: all.holdings.FailureEvent(m.Failure),
		}
		add(&events.Event{Fact: &events.Event_MessageQueued{MessageQueued: queued}})
	}
}

// presentEndpoint returns a lane's endpoint with its lifetime by the clock as it is now.
func (all *Groups) presentEndpoint(l *lane) *events.Endpoint {
	expiresAt := all.clock.Time(l.expiresAt)
	if expiresAt == l.endpoint.ExpiresAt {
		return l.endpoint
	}
	moved := proto.CloneOf(l.endpoint)
	moved.ExpiresAt = expiresAt
	return moved
}
