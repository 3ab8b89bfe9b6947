package scheduler

import (
	"fmt"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
)

// limiter is the part of the scheduler that holds services to their limits.
type limiter struct {
	// LimitsOf returns a service's limits, or nil.
	LimitsOf func(service string) *catalog.Limits
	// Opened hears of each service that a limit has ceased to hold back.
	Opened func(service string)
	// LedAt is when this leader began.
	LedAt change.Deadline

	// values has the value of each group that waits in the line of one, and lines has those lines.
	values table.Table[group.Name, string]
	lines  table.Table[table.Name, table.Lines[struct{}]]
	usages table.Table[table.Name, usage]
	// reviews has the usages by when they must be looked at again.
	reviews *table.Cell[table.Queue[struct{}]]
	// seats are by transaction.
	seats map[uint64]map[seat]bool
}

// seat is a held group, as the limits of its whole service or of one value count it.
type seat struct {
	group group.Name
	value string
}

func (s seat) key() table.Name { return table.Name{Owner: s.group.Owner, Name: s.value} }

func newLimiter(set *table.Set) limiter {
	return limiter{
		LimitsOf: func(string) *catalog.Limits { return nil },
		Opened:   func(string) {},
		values:   table.New[group.Name](set, table.StringFields),
		lines: table.New[table.Name](set, func(l *table.Lines[struct{}], c *table.Codec) {
			l.Fields(c, table.NoFields)
		}),
		usages:  table.New[table.Name](set, (*usage).fields),
		reviews: table.NewCell(set, table.PlacesFields),
		seats:   map[uint64]map[seat]bool{},
	}
}

// Gate is one delivery from a group of a service that has limits.
type Gate struct {
	scheduler *Scheduler
	limits    *catalog.Limits
	group     group.Name
	holder    uint64
	now       change.Deadline

	// These are set by its first message.
	value string
	most  int
	// Refused tells that a limit has kept out the first message.
	Refused bool
}

// Gate returns that of a delivery to a transaction, or to a new one if holder is 0. It is nil if the
// service has no limits.
func (s *Scheduler) Gate(name group.Name, holder uint64, now change.Deadline) *Gate {
	limits := s.LimitsOf(name.Owner)
	if limits == nil {
		return nil
	}
	return &Gate{scheduler: s, limits: limits, group: name, holder: holder, now: now}
}

// Admits reports whether a message may join those that the delivery has taken. All have one value.
func (g *Gate) Admits(m *content.Message, taken int) bool {
	value := valueOf(m, g.limits.Header)
	if taken == 0 {
		g.value = value
		g.most = min(g.messagesAllowed(exempt), g.messagesAllowed(value))
		g.Refused = g.most == 0
	}
	return value == g.value && taken < g.most
}

func (g *Gate) messagesAllowed(value string) int {
	wanted := seat{g.group, value}
	return g.scheduler.allowance(wanted.key(), g.scheduler.seats[g.holder][wanted], g.now).messages
}

// HasRate reports whether any of the service's limits is a rate.
func (g *Gate) HasRate() bool {
	return longestRate(g.limits.Whole).Count > 0 || longestRate(g.limits.PerValue).Count > 0
}

// Pass counts the delivery, which a transaction now holds.
func (g *Gate) Pass(holder uint64, count int) {
	if len(g.limits.Whole) > 0 {
		g.scheduler.count(holder, seat{g.group, exempt}, count, g.now)
	}
	if g.value != exempt {
		g.scheduler.count(holder, seat{g.group, g.value}, count, g.now)
	}
}

// Refile is for a group that was first in line and yet refused, as happens just after its service's
// limits have changed. It must then be settled.
func (g *Gate) Refile() {
	g.scheduler.Touch(g.group)
	g.scheduler.review(seat{g.group, g.value}.key(), g.now)
}

func (s *Scheduler) count(holder uint64, taken seat, count int, now change.Deadline) {
	row := s.editUsage(taken.key())
	if s.seats[holder] == nil {
		s.seats[holder] = map[seat]bool{}
	}
	if !s.seats[holder][taken] {
		s.seats[holder][taken] = true
		row.held++
	}
	for range count {
		row.deliveries = append(row.deliveries, now)
	}
	s.review(taken.key(), now)
}

// Vacate is for a transaction that has ended.
func (s *Scheduler) Vacate(holder uint64, now change.Deadline) {
	for taken := range s.seats[holder] {
		s.editUsage(taken.key()).held--
		s.review(taken.key(), now)
	}
	delete(s.seats, holder)
}

// Inherit is for a service whose limits an earlier leader may have used.
func (s *Scheduler) Inherit(service string) {
	key := table.Name{Owner: service}
	row := s.editUsage(key)
	row.inherited = true
	const atOnce = 1
	s.move(s.reviews.Edit(), key.Joined(), row.reviewAt.Rank(), atOnce)
	row.reviewAt = atOnce
}

// NextReview returns when [Scheduler.ReviewDue] next has something to do, or 0.
func (s *Scheduler) NextReview() change.Deadline { return change.Deadline(firstRank(s.reviews.Get())) }

// ReviewDue opens what rates have ceased to hold back. It looks at up to count usages.
func (s *Scheduler) ReviewDue(count int, now change.Deadline) {
	for ; count > 0 && s.NextReview() != 0 && s.NextReview() <= now; count-- {
		key := table.SplitName(s.reviews.Get().First().Name)
		// A holder may wait for a rate though the value stays closed to others.
		if row := s.usage(key); row.inherited || row.closed {
			s.Opened(key.Owner)
		}
		s.review(key, now)
	}
}

// ReviewAll looks at up to count usages from a key on, for a new leader or new limits. It returns where to
// go on, and whether there are more.
func (s *Scheduler) ReviewAll(from table.Name, count int, now change.Deadline) (next table.Name, more bool) {
	for key := range s.usages.From(from) {
		if count == 0 {
			return key, true
		}
		count--
		s.review(key, now)
	}
	return next, false
}

// blocks tells whether limits hold back all of a service's groups, or all that wait by a value.
func (s *Scheduler) blocks(service string, now change.Deadline) (all, byValue bool) {
	if s.LimitsOf(service) == nil {
		return false, false
	}
	all = s.allowance(table.Name{Owner: service}, false, now).messages == 0
	return all, s.inheritedUntil(table.Name{Owner: service, Name: noHeader}) > now
}

// InLine counts a service's groups that are ready, and those that would be but for a limit.
func (s *Scheduler) InLine(service string, now change.Deadline) (available, limited int) {
	row := s.Service(service)
	total := row.ready.Len() + row.byValue
	switch all, byValue := s.blocks(service, now); {
	case all:
		limited = total
	case byValue:
		limited = row.byValue
	default:
		limited = row.atLimit
	}
	return total - limited, limited
}

// Obstacle describes the limit that a group waits for, or is "". If that is a rate, until is when it next has room.
func (s *Scheduler) Obstacle(name group.Name, now change.Deadline) (limit string, until change.Deadline) {
	limits := s.LimitsOf(name.Owner)
	if limits == nil || s.epoch == 0 {
		return "", 0
	}
	for _, value := range [...]string{s.filedValue(name), exempt} {
		key := table.Name{Owner: name.Owner, Name: value}
		allowed := s.allowance(key, false, now)
		if allowed.messages > 0 {
			continue
		}
		limit = fmt.Sprintf("%d at once", allowed.obstacle.Concurrent)
		if allowed.obstacle.Concurrent == 0 {
			limit = allowed.obstacle.Rate.String()
		}
		var note string
		if s.inheritedUntil(key) > now {
			note = ", which a broker waits out when it starts"
		}
		return limit + describeValue(value, limits.Header) + note, allowed.until
	}
	return "", 0
}
