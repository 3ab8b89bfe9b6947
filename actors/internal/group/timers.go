package group

import (
	"github.com/parley/parley/actors/internal/change"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// SetTimer sets a lane's timer or, with DueAt 0, cancels it. Either withdraws a waiting firing.
type SetTimer struct {
	Lane  Lane
	DueAt int64

	Refusal *messages.Error
}

func (s *SetTimer) run(g *group) {
	var running bool
	if l := g.lane(g.name, s.Lane); l != nil {
		if l.endpoint.GetOneWay() {
			s.refuseForPost(l.endpoint)
			return
		}
		running = l.timerAt != 0
		if firing := l.inbox.Notice(messages.TypeTimer); firing != nil {
			g.withdraw(Ref{s.Lane, firing.Id})
		}
	}
	if s.DueAt != 0 {
		set := &events.TimerSet{Endpoint: uint64(s.Lane.Endpoint), Timer: s.Lane.Timer, DueAt: s.DueAt}
		g.emit(&events.Event{Fact: &events.Event_TimerSet{TimerSet: set}})
	} else if running {
		g.emit(&events.Event{Fact: &events.Event_TimerCancelled{TimerCancelled: s.Lane.stored()}})
	}
}

func (s *SetTimer) refuseForPost(post *events.Endpoint) {
	if s.DueAt != 0 {
		s.Refusal = messages.DialogClosed.Errorf("handle %s is that of a post, which closes when it is consumed; "+
			"set a timer with a name on its group", messages.Quote(post.HandleName()))
	}
}

// withdraw puts a message in hand, unconsumed.
func (g *group) withdraw(ref Ref) {
	g.emit(&events.Event{Fact: &events.Event_MessageRemoved{MessageRemoved: ref.stored()}})
}

// Expire acts on the lifetime, timer or delay that has been due longest.
type Expire struct {
	// Idle tells that nothing is due.
	Idle bool
}

func (e *Expire) run(g *group) {
	first := g.header().deadlines.First()
	e.Idle = first == nil || !g.clock.Due(change.Deadline(first.Rank), g.current.Time)
	if e.Idle {
		return
	}
	name := laneAt(first.Place)
	switch l := g.lane(g.name, name); {
	case l.deadline() != l.timerAt:
		(&ExpireDialog{name.Endpoint}).run(g)
	case l.delayed != nil:
		ended := &events.DelayEnded{Endpoint: l.endpoint.Id, Id: g.current.NextMessage(), FirstId: l.delayed.Id}
		g.emit(&events.Event{Fact: &events.Event_DelayEnded{DelayEnded: ended}})
	default:
		g.queue(name, g.brokerMessage(messages.TypeTimer), nil)
		g.emit(&events.Event{Fact: &events.Event_TimerFired{TimerFired: name.stored()}})
	}
}
