package group

import (
	"slices"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/messages/events"
)

// Freeze copies the group, sharing all that never changes.
type Freeze struct {
	Image Image
}

func (f *Freeze) run(g *group) {
	f.Image = Image{service: g.service, name: g.name, state: g.state, version: g.version}
	f.Image.lanes = make([]*lane, 0, len(g.endpoints)+len(g.timers))
	for _, l := range g.endpoints {
		f.Image.lanes = append(f.Image.lanes, l.clone())
	}
	for _, l := range g.timers {
		f.Image.lanes = append(f.Image.lanes, l.clone())
	}
}

// Image is a group as it was at one position. Another goroutine may use it.
type Image struct {
	service, name string
	state         []byte
	version       uint64
	lanes         []*lane
}

// Write gives the events that rebuild the group.
func (im *Image) Write(w change.Writer) {
	add := func(event *events.Event) {
		event.Name, event.Group = im.service, im.name
		w.Add(event)
	}
	if im.state != nil {
		add(&events.Event{Fact: &events.Event_StateSet{StateSet: &events.StateSet{Body: w.AddBody(im.state), Version: im.version}}})
	}
	slices.SortFunc(im.lanes, compareLanes)
	for _, l := range im.lanes {
		id := l.endpoint.GetId()
		if l.endpoint != nil {
			add(&events.Event{Fact: &events.Event_EndpointOpened{EndpointOpened: l.endpoint}})
		}
		if l.sent > 0 {
			add(&events.Event{Fact: &events.Event_MessageSent{MessageSent: &events.MessageSent{Endpoint: id, Seq: l.sent - 1}}})
		}
		if l.status != events.EndpointStatus_ENDPOINT_OPEN {
			add(&events.Event{Fact: &events.Event_EndpointHalted{EndpointHalted: &events.EndpointHalted{Endpoint: id, Status: l.status, At: l.haltedAt}}})
		}
		if l.timerAt != 0 {
			set := &events.TimerSet{Endpoint: id, Timer: l.timer, DueAt: l.timerAt}
			if l.delayed != nil {
				set.Message, set.Body = l.delayed.Message, w.AddBody(l.delayed.Body)
			}
			add(&events.Event{Fact: &events.Event_TimerSet{TimerSet: set}})
		}
		for _, m := range l.inbox.all() {
			queued := &events.MessageQueued{Endpoint: id, Timer: l.timer, Message: m.Message, Body: w.AddBody(m.Body), Failure: m.Failure}
			add(&events.Event{Fact: &events.Event_MessageQueued{MessageQueued: queued}})
		}
	}
}
