package group

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Apply replays a stored event.
type Apply struct {
	Event *events.Event
}

func (a *Apply) run(g *group) { g.apply(a.Event) }

// apply is the only place where a group's rows change.
func (g *group) apply(event *events.Event) {
	if len(g.bookmarks) > 0 {
		delete(g.bookmarks, g.name)
	}
	h := g.headers.Edit(g.name)
	h.activeAt = g.clock.Deadline(g.current.Time)
	switch fact := event.Fact.(type) {
	case *events.Event_MessageSent:
		g.applySent(fact.MessageSent)
	case *events.Event_GroupActive:
		h.activeAt = g.clock.Deadline(fact.GroupActive.At)
	case *events.Event_EndpointOpened:
		g.applyOpened(h, fact.EndpointOpened)
	case *events.Event_EndpointHalted:
		g.applyHalted(h, fact.EndpointHalted)
	case *events.Event_EndpointClosed:
		g.applyClosed(h, fact.EndpointClosed)
	case *events.Event_EndpointLeft:
		g.detach(h, g.editEndpoint(fact.EndpointLeft.Endpoint))
	case *events.Event_EndpointJoined:
		g.attach(h, g.endpoints.Edit(table.ID(fact.EndpointJoined.Endpoint)))
	case *events.Event_MessageQueued:
		queued := fact.MessageQueued
		m := g.holdings.HoldMessage(queued.Message, queued.Body, queued.Failure, g.account())
		g.changeLane(h, queued.Endpoint, queued.Timer, func(l *lane) { g.holdings.Insert(&l.inbox, m) })
	case *events.Event_MessageConsumed:
		g.holdings.ReleaseMessage(g.takeOut(h, fact.MessageConsumed), g.account())
	case *events.Event_MessageRemoved:
		g.setPending(g.takeOut(h, fact.MessageRemoved))
	case *events.Event_MessageFailed:
		g.applyFailure(h, fact.MessageFailed)
	case *events.Event_MessageResumed:
		g.applyFailure(h, fact.MessageResumed)
	case *events.Event_TimerSet:
		g.applyTimerSet(h, fact.TimerSet)
	case *events.Event_TimerCancelled:
		g.changeLane(h, fact.TimerCancelled.Endpoint, fact.TimerCancelled.Timer, g.clearTimer)
	case *events.Event_TimerFired:
		g.changeLane(h, fact.TimerFired.Endpoint, fact.TimerFired.Timer, g.clearTimer)
	case *events.Event_DelayEnded:
		g.applyDelayEnded(h, fact.DelayEnded)
	case *events.Event_StateSet:
		g.applyStateSet(h, fact.StateSet)
	case *events.Event_RecordAppended:
		g.applyAppended(h, fact.RecordAppended)
	case *events.Event_RecordsDropped:
		g.applyDropped(h, fact.RecordsDropped)
	case *events.Event_RecordsErased:
		g.applyErased(h, fact.RecordsErased.AtMost)
	case *events.Event_RecordsRestated:
		h.applyRestated(fact.RecordsRestated)
	default:
		panic(fmt.Sprintf("a group has no event %T", fact))
	}
	if h.lanes.Len() == 0 && !h.state.Exists() && h.records == nil {
		g.headers.Delete(g.name)
	}
}

func (g *group) account() content.Account {
	return content.Account{Name: g.name.Owner, Kind: content.Messages}
}

func (g *group) editEndpoint(id uint64) *lane {
	g.endpoint(events.EndpointID(id))
	return g.endpoints.Edit(table.ID(id))
}

// changeLane makes a change to the lane that an event names, and files the lane again. That of a
// named timer lasts while it has a time or a message.
func (g *group) changeLane(h *header, endpoint uint64, timer string, edit func(*lane)) {
	var l *lane
	if timer == "" {
		l = g.editEndpoint(endpoint)
	} else {
		l = g.timers.Edit(timerKey(g.name, timer))
	}
	if l.timer != timer {
		l.timer = timer
		g.attach(h, l)
	}
	before := l.filing()
	edit(l)
	g.noteOldest(l)
	g.refile(h, l.name(), before, l.filing())
	if timer != "" && l.timerAt == 0 && l.inbox.Len() == 0 {
		g.detach(h, l)
		g.timers.Delete(timerKey(g.name, timer))
	}
}

func (g *group) noteOldest(l *lane) {
	l.oldestID = 0
	l.oldestAt = 0
	if l.inbox.Len() > 0 {
		oldest := g.holdings.Oldest(&l.inbox)
		l.oldestID = oldest.Id
		l.oldestAt = oldest.Arrival()
	}
}

// attach and detach take as long for a lane with a million messages as for an empty one.
func (g *group) attach(h *header, l *lane) {
	l.group = g.name
	g.lanes.Insert(&h.lanes, l.name().at(0), struct{}{})
	g.refile(h, l.name(), filing{}, l.filing())
	g.countLane(h, l, 1)
}

func (g *group) detach(h *header, l *lane) {
	g.lanes.Remove(&h.lanes, l.name().at(0))
	g.refile(h, l.name(), l.filing(), filing{})
	g.countLane(h, l, -1)
}

func (g *group) countLane(h *header, l *lane, sign int) {
	if l.endpoint != nil {
		h.endpoints += sign
	}
	g.holdings.Charge(g.account(), sign, l.bytes())
}

func (g *group) applyOpened(h *header, endpoint *events.Endpoint) {
	l := g.endpoints.Insert(table.ID(endpoint.Id))
	*l = lane{endpoint: endpoint, expiresAt: g.clock.Deadline(endpoint.ExpiresAt)}
	g.attach(h, l)
	if crosses(endpoint) {
		*g.crossings.Insert(crossingKey(endpoint.Remote)) = endpoint.Side()
	}
	if endpoint.Handle != "" {
		*g.handles.Edit(table.Name{Owner: g.name.Owner, Name: endpoint.Handle}) = endpoint.Side()
	}
}

func (g *group) applyHalted(h *header, halted *events.EndpointHalted) {
	g.changeLane(h, halted.Endpoint, "", func(l *lane) {
		g.halfEnded.add(g.name.Owner, l.haltedAt, -1)
		l.status = halted.Status
		l.haltedAt = halted.At
		l.goneAt = g.clock.Deadline(cmp.Or(halted.GoneAt, g.goneAt(l, halted)))
		g.halfEnded.add(g.name.Owner, l.haltedAt, 1)
	})
}

func (g *group) applyClosed(h *header, closed *events.EndpointClosed) {
	l := g.endpoint(events.EndpointID(closed.Endpoint))
	g.detach(h, l)
	g.halfEnded.add(g.name.Owner, l.haltedAt, -1)
	if crosses(l.endpoint) {
		g.crossings.Delete(crossingKey(l.endpoint.Remote))
	}
	if l.endpoint.Handle != "" {
		g.handles.Delete(table.Name{Owner: g.name.Owner, Name: l.endpoint.Handle})
	}
	if l.delayed != nil {
		g.setPending(l.delayed)
	} else {
		g.dead.SetPending(g.name.Owner, l.inbox)
	}
	g.endpoints.Delete(table.ID(closed.Endpoint))
}

func (g *group) setPending(m *content.Message) {
	var inbox content.Inbox
	g.holdings.Insert(&inbox, m)
	g.dead.SetPending(g.name.Owner, inbox)
}

func (g *group) takeOut(h *header, ref *events.MessageRef) (m *content.Message) {
	g.changeLane(h, ref.Endpoint, ref.Timer, func(l *lane) {
		m = g.holdings.Find(&l.inbox, ref.Id)
		g.holdings.Remove(&l.inbox, m)
	})
	return m
}

func (g *group) applyFailure(h *header, failed *events.MessageFailure) {
	ref := failed.Message
	g.changeLane(h, ref.Endpoint, ref.Timer, func(l *lane) {
		before := g.holdings.Find(&l.inbox, ref.Id)
		after := content.NewMessage(before.Message, before.Body, g.holdings.Failure(failed.Failure))
		g.holdings.Remove(&l.inbox, before)
		g.holdings.ReleaseMessage(before, g.account())
		g.holdings.Insert(&l.inbox, g.holdings.ShareMessage(after, g.account()))
	})
}

func (g *group) applyTimerSet(h *header, set *events.TimerSet) {
	g.changeLane(h, set.Endpoint, set.Timer, func(l *lane) {
		l.timerAt = g.clock.Deadline(set.DueAt)
		l.notBefore = set.NotBefore
		g.setTimerTrace(l, set.Trace)
		if set.Message != nil {
			l.delayed = g.holdings.HoldMessage(set.Message, set.Body, nil, g.account())
		}
	})
}

func (g *group) clearTimer(l *lane) {
	if l.delayed != nil {
		g.holdings.ReleaseMessage(l.delayed, g.account())
	}
	l.timerAt = 0
	l.notBefore = 0
	g.setTimerTrace(l, nil)
	l.delayed = nil
}

func (g *group) applyDelayEnded(h *header, ended *events.DelayEnded) {
	g.changeLane(h, ended.Endpoint, "", func(l *lane) {
		arrived := proto.CloneOf(l.delayed.Message)
		arrived.Id = ended.Id
		arrived.FirstId = ended.FirstId
		arrived.ArrivedAt = g.clock.Time(l.timerAt)
		m := content.NewMessage(arrived, l.delayed.Body, nil)
		g.clearTimer(l)
		g.holdings.Insert(&l.inbox, g.holdings.ShareMessage(m, g.account()))
	})
}
