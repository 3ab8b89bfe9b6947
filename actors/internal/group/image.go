package group

import (
	"cmp"
	"slices"

	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/messages/events"
)

// Freeze copies the group, sharing all that never changes.
type Freeze struct {
	Image Image
}

func (f *Freeze) run(g *group) {
	f.Image = Image{Service: g.service, Name: g.name, state: g.state, version: g.version}
	f.Image.lanes = make([]laneImage, 0, g.byID.Len()+len(g.timers))
	add := func(l *lane) {
		shared := l.inbox.share()
		f.Image.lanes = append(f.Image.lanes, laneImage{l.endpoint, l.timer, l.progress, shared.all()})
	}
	for _, l := range g.byID.Items() {
		add(l)
	}
	for _, l := range g.timers {
		add(l)
	}
}

// Image is a group as it was at one position. Another goroutine may use it.
type Image struct {
	Service, Name string
	state         []byte
	version       uint64
	lanes         []laneImage
}

type laneImage struct {
	endpoint *events.Endpoint
	timer    string
	progress
	waiting []*Message
}

// Write gives the events that rebuild the group.
func (im *Image) Write(w change.Writer) {
	add := func(event *events.Event) {
		event.Name, event.Group = im.Service, im.Name
		w.Add(event)
	}
	if im.state != nil {
		add(w.Draft().SetState(w.AddBody(im.state), im.version))
	}
	slices.SortFunc(im.lanes, func(a, b laneImage) int {
		return cmp.Or(cmp.Compare(a.endpoint.GetId(), b.endpoint.GetId()), cmp.Compare(a.timer, b.timer))
	})
	for _, l := range im.lanes {
		id := l.endpoint.GetId()
		if l.endpoint != nil {
			add(&events.Event{Fact: &events.Event_EndpointOpened{EndpointOpened: l.endpoint}})
		}
		if l.sent > 0 {
			add(w.Draft().Sent(l.endpoint.Side(), l.sent-1))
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
		for _, m := range l.waiting {
			add(w.Draft().Queued(l.endpoint.Side(), l.timer, m.Message, w.AddBody(m.Body), m.Failure))
		}
	}
}
