package scheduler

import (
	"iter"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Service is the row of a service that has groups. In its queues, a place ends with a group's name.
type Service struct {
	Counts
	// ready has the groups that wait by no value. In values, a place ends with a value; see [standIn].
	ready, values table.Lines[struct{}]
	// byValue counts the groups in the lines of values, and atLimit those whose value is at its limit.
	byValue, atLimit int
	// byAge has the unlocked groups whose messages have waited longer than their place in line says, or
	// that are not in ready. A group that is served as its messages come is never in it.
	byAge  table.Queue[struct{}]
	parked table.Queue[struct{}]
	// parkedDue is by lifetimes and timers alone, since a parked group has no retry due.
	parkedDue table.Queue[struct{}]
	// lockedEmpty has the groups that are listed only for their lock.
	lockedEmpty table.Queue[struct{}]
}

// Counts are sums over a service's groups.
type Counts struct {
	Groups, Depth, Endpoints, States, Locked, Retrying int
}

var emptyService Service

func (s *Service) fields(c *table.Codec) {
	counts := [...]*int{&s.Groups, &s.Depth, &s.Endpoints, &s.States, &s.Locked, &s.Retrying, &s.byValue, &s.atLimit}
	for _, count := range counts {
		table.Number(c, count)
	}
	s.ready.Fields(c, table.NoFields)
	s.values.Fields(c, table.NoFields)
	for _, queue := range [...]*table.Queue[struct{}]{&s.byAge, &s.parked, &s.parkedDue, &s.lockedEmpty} {
		queue.Fields(c, table.NoFields)
	}
}

// Parked counts the groups that are parked.
func (s *Service) Parked() int { return s.parked.Len() }

// ParkedDeadline returns the first lifetime or timer of a parked group, or 0.
func (s *Service) ParkedDeadline() change.Deadline { return change.Deadline(firstRank(&s.parkedDue)) }

func firstRank(q *table.Queue[struct{}]) uint64 {
	if first := q.First(); first != nil {
		return first.Rank
	}
	return 0
}

// Service returns a service's row as of the last settling, for reading.
func (s *Scheduler) Service(name string) *Service {
	if row := s.services.Get(table.Text(name)); row != nil {
		return row
	}
	return &emptyService
}

// OldestAt returns when the message arrived that has waited longest in a service's unlocked groups, or 0.
func (s *Scheduler) OldestAt(service string) int64 {
	row := s.Service(service)
	oldest := int64(firstRank(&row.byAge))
	for _, line := range row.ready.All() {
		first := s.groups.Summary(group.Name{Owner: service, Name: line.First().Name})
		oldest = events.Earliest(oldest, first.OldestAt)
	}
	return oldest
}

// Next returns the first group in a service's line that no limit holds back. No group may be touched.
func (s *Scheduler) Next(service string, now change.Deadline) (Standing, bool) {
	allBlocked, valuesBlocked := s.blocks(service, now)
	for !allBlocked {
		row := s.Service(service)
		first, priority := row.ready.First()
		if row.byValue > 0 && !valuesBlocked {
			first = s.firstByValue(service, first, priority)
		}
		if first == nil {
			break
		}
		name := group.Name{Owner: service, Name: first.Name}
		s.preloadLine(name)
		next := s.Look(name)
		if next.RetryAt() <= now {
			return next, true
		}
		// An earlier leader, whose clock was ahead, has put it there.
		s.Touch(next.Name)
		s.Settle(now, 0)
	}
	return Standing{}, false
}

// Services yields, from a name on, those that have groups.
func (s *Scheduler) Services(from string) iter.Seq2[table.Text, *Service] {
	return s.services.From(table.Text(from))
}

// Parked yields a service's parked groups with the ranks of their failures, from a rank on.
func (s *Scheduler) Parked(service string, from uint64) iter.Seq2[uint64, group.Name] {
	return func(yield func(uint64, group.Name) bool) {
		for item := range s.order.From(&s.Service(service).parked, table.Place{Rank: from}) {
			if !yield(item.Rank, group.Name{Owner: service, Name: item.Name}) {
				return
			}
		}
	}
}

// Groups yields a service's listed groups, from a name on.
func (s *Scheduler) Groups(service, from string) iter.Seq[Standing] {
	return func(yield func(Standing) bool) {
		empty := s.order.Cursor(&s.Service(service).lockedEmpty, table.PlaceAt(1, from))
		yieldEmpty := func(wanted func(name string) bool) bool {
			for ; empty.Item() != nil && wanted(empty.Item().Name); empty.Pass() {
				if !yield(s.Look(group.Name{Owner: service, Name: empty.Item().Name})) {
					return false
				}
			}
			return true
		}
		for name, summary := range s.groups.From(service, from) {
			if !yieldEmpty(func(other string) bool { return other < name.Name }) || !yield(s.standing(name, summary)) {
				return
			}
		}
		yieldEmpty(func(string) bool { return true })
	}
}

// filing is a group's rank in each order. A rank of 0 means that it is not in it.
type filing struct {
	ticket                              ticket
	priority                            int
	value                               string
	oldestAt, oldestID                  uint64
	parked, parkedDue, lockedEmpty, due uint64
}

func (g *Standing) filing() filing {
	f := filing{due: g.Deadline.Rank()}
	if g.Holder == 0 && (g.ticket != ticket{message: g.OldestID} || g.value != exempt) {
		f.oldestAt = uint64(g.OldestAt)
		f.oldestID = g.OldestID
	}
	switch {
	case g.waiting == ready && g.Holder == 0:
		f.ticket = g.ticket
		f.priority = g.Priority
		f.value = g.value
	case g.waiting == retrying:
		f.due = change.Earliest(g.Deadline, g.RetryAt()).Rank()
	case g.waiting == parked:
		f.parked = g.Failure.Rank
		f.parkedDue = g.Deadline.Rank()
	case !g.Exists && g.Holder != 0:
		f.lockedEmpty = 1
	}
	return f
}

func (f *filing) inLine(name string) table.Spot {
	place := table.Place{Rank: f.ticket.message, Tie: f.ticket.serial, Name: name}
	return table.Spot{Priority: f.priority, Place: place}
}

func (f *filing) byAge(name string) table.Place {
	return table.Place{Rank: f.oldestAt, Tie: f.oldestID, Name: name}
}

func (c *Counts) add(g *Standing, sign int) {
	if !g.Listed() {
		return
	}
	c.Groups += sign
	c.Depth += sign * g.Depth
	c.Endpoints += sign * g.Endpoints
	if g.HasState {
		c.States += sign
	}
	if g.Holder != 0 {
		c.Locked += sign
	} else if g.waiting == retrying {
		c.Retrying += sign
	}
}

// file moves a group in those orders in which its place has changed.
func (s *Scheduler) file(before, after *Standing) {
	if !before.Listed() && !after.Listed() {
		return
	}
	name := after.Name.Name
	row := s.services.Edit(table.Text(after.Name.Owner))
	row.add(before, -1)
	row.add(after, 1)
	from := before.filing()
	to := after.filing()
	if from.ticket != to.ticket || from.priority != to.priority || from.value != to.value {
		s.fileInLine(row, after.Name, &from, &to)
	}
	if from.oldestID != to.oldestID {
		s.order.Move(&row.byAge, from.byAge(name), to.byAge(name), struct{}{})
	}
	s.move(&row.parked, name, from.parked, to.parked)
	s.move(&row.parkedDue, name, from.parkedDue, to.parkedDue)
	s.move(&row.lockedEmpty, name, from.lockedEmpty, to.lockedEmpty)
	if from.due != to.due {
		s.move(s.due.Edit(), after.Name.Joined(), from.due, to.due)
	}
	if row.Groups == 0 {
		s.services.Delete(table.Text(after.Name.Owner))
	}
}

func (s *Scheduler) move(q *table.Queue[struct{}], name string, from, to uint64) {
	if from != to {
		s.order.Move(q, table.PlaceAt(from, name), table.PlaceAt(to, name), struct{}{})
	}
}
