// Package group is the conversation-group actor. It owns the group's endpoints, their waiting
// messages, its timers and its state, and holds the rules of dialogs. It decides commands into
// events, and applies events to its rows.
package group

import (
	"cmp"
	"iter"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/runqueue"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Name identifies a group. Its Owner is the service.
type Name = table.Name

// Groups are the group actors of one broker, and their rows. Anyone may read those through it.
type Groups struct {
	set      *table.Set
	holdings *content.Holdings
	current  *change.Change
	clock    change.Clock
	dead     *deadletters.Letters
	actors   *runqueue.Virtual[Name, Command]
	// StateChanged hears of each change to a group's state, as it is applied.
	StateChanged func(Name, content.Body)
	// outbound is what groups have emitted for the other sides of their dialogs.
	outbound []Transmission
	// bookmarks tell where the last selections in some groups stopped, until those groups change.
	bookmarks map[Name]*merge

	headers   table.Table[Name, header]
	endpoints table.Table[table.ID, lane]
	// timers are under their group, as [timerKey] spells it.
	timers table.Table[table.Name, lane]
	// handles are those that services have chosen.
	handles   table.Table[table.Name, events.EndpointID]
	halfEnded halfEnded
	// crossings are the endpoints whose other sides are on other brokers, as [crossingKey] spells them.
	crossings table.Table[table.Name, events.EndpointID]

	// These hold the pages of the queues in headers.
	lanes, deadlines *table.Order[struct{}]
	waiting          *table.Order[int64]
	failed           *table.Order[*content.Failure]
	recordPages      *table.Order[record]
}

// New adds the tables of groups to a set.
func New(set *table.Set, holdings *content.Holdings, dead *deadletters.Letters, queue *runqueue.Queue) *Groups {
	// Many groups may be in memory, and each is written with the ends of its queues.
	const width = 8
	all := &Groups{
		set: set, holdings: holdings, current: holdings.Change, clock: holdings.Clock, dead: dead,
		bookmarks:    map[Name]*merge{},
		StateChanged: func(Name, content.Body) {},
		headers:      table.New[Name](set, (*header).fields),
		endpoints:    table.New[table.ID](set, (*lane).fields),
		timers:       table.New[table.Name](set, (*lane).fields),
		handles:      table.New[table.Name](set, table.NumberFields[events.EndpointID]),
		halfEnded:    halfEnded{table.New[table.Name](set, table.NumberFields[int])},
		crossings:    table.New[table.Name](set, table.NumberFields[events.EndpointID]),
		lanes:        table.NewOrder(set, width, table.NoFields),
		deadlines:    table.NewOrder(set, width, table.NoFields),
		waiting:      table.NewOrder(set, width, table.NumberFields[int64]),
		failed:       table.NewOrder(set, width, content.FailureFields),
		recordPages:  table.NewOrder(set, width, (*record).fields),
	}
	all.actors = runqueue.NewVirtual(queue, func() runqueue.Activation[Name, Command] { return &group{Groups: all} })
	return all
}

// Ask has a group run a command. The caller must then pass on what is [Groups.Outbound].
func (all *Groups) Ask(name Name, command Command) { all.actors.Ask(name, command) }

// Outbound takes what groups have emitted for other sides. It is good until the next command that emits any.
func (all *Groups) Outbound() []Transmission {
	emitted := all.outbound
	all.outbound = emitted[:0]
	return emitted
}

// Summary returns what it takes to schedule a group, which need not exist.
func (all *Groups) Summary(name Name) Summary { return all.headers.Get(name).summary() }

// From yields a service's groups from a name on.
func (all *Groups) From(service, from string) iter.Seq2[Name, Summary] {
	return func(yield func(Name, Summary) bool) {
		for name, row := range all.headers.Range(Name{Owner: service, Name: from}, table.Beyond(service)) {
			if !yield(name, row.summary()) {
				return
			}
		}
	}
}

// Command is a message to a group. The fields after a blank line are the group's answer.
type Command interface {
	run(g *group)
}

// group is an active group actor.
type group struct {
	*Groups
	name Name
}

func (g *group) Activate(name Name) { g.name = name }

func (g *group) Run(command Command) { command.run(g) }

// header returns the group's row, for reading.
func (g *group) header() *header {
	if row := g.headers.Get(g.name); row != nil {
		return row
	}
	return &emptyHeader
}

func (g *group) emit(event *events.Event) {
	event.Name = g.name.Owner
	event.Group = g.name.Name
	g.current.Add(event)
	g.apply(event)
}

// HasNone reports whether a service has no group.
func (all *Groups) HasNone(service string) bool {
	for range all.From(service, "") {
		return false
	}
	return true
}

// LaneCount counts a group's endpoints and named timers.
func (all *Groups) LaneCount(name Name) int {
	return cmp.Or(all.headers.Get(name), &emptyHeader).lanes.Len()
}

// ActiveAt returns when a group last changed, or 0 if it holds nothing.
func (all *Groups) ActiveAt(name Name) change.Deadline {
	if h := all.headers.Get(name); h != nil {
		return h.activeAt
	}
	return 0
}

// NextMessage returns the one that a group delivers next. The group must have one.
func (all *Groups) NextMessage(name Name) *content.Message {
	return all.lane(name, all.headers.Get(name).next()).inbox.First()
}
