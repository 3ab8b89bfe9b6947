package group

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Due is when a timer fires or a post arrives.
type Due struct {
	At int64
	// IsMoment tells that it was asked for at that time, and not after a while.
	IsMoment bool
	// Trace is what the firing of a timer carries, and may be nil.
	Trace *events.Trace
}

func (d Due) timer(lane Lane) *events.TimerSet {
	set := &events.TimerSet{Endpoint: uint64(lane.Endpoint), Timer: lane.Timer, DueAt: d.At, Trace: d.Trace}
	if d.IsMoment {
		set.NotBefore = d.At
	}
	return set
}

// firesAt returns when a lane's timer or delay runs out, or 0. Setting the clock back brings the deadline
// of a moment forward, but not the moment.
func (all *Groups) firesAt(l *lane) int64 { return max(all.clock.Time(l.timerAt), l.notBefore) }

// NextDeadline returns when a group's next lifetime, timer, delay or TTL takes effect, or 0.
func (all *Groups) NextDeadline(name Name) int64 {
	h := all.headers.Get(name)
	if h == nil {
		return 0
	}
	next := all.clock.Time(h.state.Deadline)
	looked := 0
	for item := range all.deadlines.From(&h.deadlines, table.Place{}) {
		filedAt := all.clock.Time(change.Deadline(item.Rank))
		looked++
		if next != 0 && next <= filedAt || looked > messages.SweepStep {
			break
		}
		l := all.lane(name, laneAt(item.Place))
		next = events.Earliest(next, events.Earliest(all.firesAt(l), all.clock.Time(l.endsAt())))
	}
	return next
}

// HasTimer reports whether a timer or a delayed post is still to come in a group.
func (all *Groups) HasTimer(name Name) bool {
	h := all.headers.Get(name)
	return h != nil && h.timers > 0
}

func (g *group) emitTimer(set *events.TimerSet) {
	g.emit(&events.Event{Fact: &events.Event_TimerSet{TimerSet: set}})
}

// SetTimer sets a lane's timer or, with no time, cancels it. Either withdraws a waiting firing.
type SetTimer struct {
	Lane Lane
	Due  Due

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
	if s.Due.At != 0 {
		g.emitTimer(s.Due.timer(s.Lane))
	} else if running {
		g.emit(&events.Event{Fact: &events.Event_TimerCancelled{TimerCancelled: s.Lane.toProto()}})
	}
}

func (s *SetTimer) refuseForPost(post *events.Endpoint) {
	if s.Due.At != 0 {
		s.Refusal = messages.DialogClosed.Errorf("handle %s is that of a post, which closes when it is consumed; "+
			"set a timer with a name on its group", messages.Quote(post.HandleName()))
	}
}

// withdraw takes a message out unconsumed, and leaves it pending with the dead letters.
func (g *group) withdraw(ref Ref) {
	g.emit(&events.Event{Fact: &events.Event_MessageRemoved{MessageRemoved: ref.toProto()}})
}

// Expire acts on the state's TTL or else on the lifetime, timer or delay that has been due longest.
type Expire struct {
	// Held tells that a transaction holds the group.
	Held bool

	// Idle tells that nothing is due.
	Idle bool
}

func (e *Expire) run(g *group) {
	if g.clock.Due(g.header().state.Deadline, g.current.Time) {
		g.expireState()
		return
	}
	first := g.header().deadlines.First()
	e.Idle = first == nil || !g.clock.Due(change.Deadline(first.Rank), g.current.Time)
	if e.Idle {
		e.Idle = !g.eraseRecords()
		return
	}
	name := laneAt(first.Place)
	switch l := g.lane(g.name, name); {
	case l.deadline() == l.goneAt:
		g.endExpired(l, e.Held)
	case l.deadline() != l.timerAt:
		(&ExpireDialog{name.Endpoint}).run(g)
	case l.notBefore > g.current.Time:
		// The clock has been set back, which has brought every deadline forward.
		g.emitTimer(Due{At: l.notBefore, IsMoment: true, Trace: l.timerTrace}.timer(name))
	case l.delayed != nil:
		firstID := cmp.Or(l.delayed.FirstId, l.delayed.Id)
		ended := &events.DelayEnded{Endpoint: l.endpoint.Id, Id: g.current.NextMessage(), FirstId: firstID}
		g.emit(&events.Event{Fact: &events.Event_DelayEnded{DelayEnded: ended}})
	default:
		firing := g.brokerMessage(messages.TypeTimer)
		firing.Headers = l.headersFor(l.timerTrace)
		g.queue(name, firing, nil)
		g.emit(&events.Event{Fact: &events.Event_TimerFired{TimerFired: name.toProto()}})
	}
}
