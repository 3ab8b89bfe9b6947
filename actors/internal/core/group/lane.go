package group

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Lane names a place in a group where messages wait. Each endpoint is a lane, and so is each named timer.
type Lane struct {
	Endpoint events.EndpointID
	Timer    string
}

// at returns the lane's place at a rank, and laneAt is its inverse.
func (l Lane) at(rank uint64) table.Place {
	return table.Place{Rank: rank, Tie: uint64(l.Endpoint), Name: l.Timer}
}

func laneAt(place table.Place) Lane { return Lane{events.EndpointID(place.Tie), place.Name} }

func (l Lane) toProto() *events.LaneRef {
	return &events.LaneRef{Endpoint: uint64(l.Endpoint), Timer: l.Timer}
}

// Ref names a waiting message.
type Ref struct {
	Lane
	ID uint64
}

func (r Ref) toProto() *events.MessageRef {
	return &events.MessageRef{Endpoint: uint64(r.Endpoint), Timer: r.Timer, Id: r.ID}
}

// lane is the row of an endpoint or a named timer. A waiting post is one such row.
type lane struct {
	group Name
	// endpoint is nil in the lane of a named timer. Its lifetime is read from expiresAt.
	endpoint  *events.Endpoint
	timer     string
	sent      int64
	status    events.EndpointStatus
	haltedAt  int64
	expiresAt change.Deadline
	// goneAt is when the broker ends it. It is set once an endpoint with a lifetime has had an error.
	goneAt  change.Deadline
	timerAt change.Deadline
	// notBefore is the moment that its timer was set for, if it was set for one.
	notBefore int64
	// timerTrace is for its timer's firing, and may be nil.
	timerTrace *events.Trace
	// delayed is a post that waits for timerAt.
	delayed *content.Message
	inbox   content.Inbox
	// These are of the message in it that arrived first, or 0.
	oldestID uint64
	oldestAt int64
}

func (l *lane) fields(c *table.Codec) {
	c.String(&l.group.Owner)
	c.String(&l.group.Name)
	table.Proto(c, &l.endpoint)
	c.String(&l.timer)
	table.Number(c, &l.sent)
	table.Number(c, &l.status)
	table.Number(c, &l.haltedAt)
	table.Number(c, &l.expiresAt)
	table.Number(c, &l.goneAt)
	table.Number(c, &l.timerAt)
	table.Number(c, &l.notBefore)
	table.Proto(c, &l.timerTrace)
	content.MessageFields(&l.delayed, c)
	l.inbox.Fields(c)
	table.Number(c, &l.oldestID)
	table.Number(c, &l.oldestAt)
}

func (l *lane) name() Lane { return Lane{l.endpoint.Side(), l.timer} }

// bytes is what its service is charged for it, beside its messages.
func (l *lane) bytes() int {
	// A snapshot names the group in the lane's event, and in that of its first message.
	return 2*(len(l.group.Owner)+len(l.group.Name)) + len(l.timer) + l.endpoint.SizeVT() + l.timerTrace.SizeVT()
}

func (l *lane) priority() int {
	if l.endpoint == nil {
		return messages.DefaultPriority
	}
	return int(l.endpoint.Priority)
}

// deadline leaves out the lifetime of an endpoint that has had its one error.
func (l *lane) deadline() change.Deadline { return change.Earliest(l.timerAt, l.endsAt()) }

// endsAt returns when its lifetime runs out or, after an error, when it goes by itself.
func (l *lane) endsAt() change.Deadline {
	if l.status == events.EndpointStatus_ENDPOINT_ERROR {
		return l.goneAt
	}
	return l.expiresAt
}

func (l *lane) filing() filing {
	filed := filing{
		depth: l.inbox.Len(), priority: l.priority(), oldestID: l.oldestID, oldestAt: l.oldestAt,
		deadline: l.deadline(),
	}
	if l.timerAt != 0 {
		filed.timers = 1
	}
	if first := l.inbox.First(); first != nil {
		filed.failure = first.Failure
	}
	return filed
}

func timerKey(group Name, timer string) table.Name {
	return table.Name{Owner: group.Joined(), Name: timer}
}

// lane returns one for reading, or nil.
func (all *Groups) lane(group Name, name Lane) *lane {
	if name.Timer != "" {
		return all.timers.Get(timerKey(group, name.Timer))
	}
	return all.endpoints.Get(table.ID(name.Endpoint))
}

// endpoint returns the lane of one of the group's endpoints, for reading.
func (g *group) endpoint(id events.EndpointID) *lane {
	l := g.endpoints.Get(table.ID(id))
	if l == nil || l.group != g.name {
		panic("a group lacks the endpoint " + id.Handle())
	}
	return l
}

func (g *group) message(ref Ref) *content.Message {
	return g.holdings.Find(&g.lane(g.name, ref.Lane).inbox, ref.ID)
}

// head returns the message that is delivered next. The group must have one.
func (g *group) head() (Ref, *content.Message) {
	next := g.header().next()
	first := g.lane(g.name, next).inbox.First()
	return Ref{next, first.Id}, first
}
