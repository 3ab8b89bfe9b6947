// Package scheduler orders the groups of all services: which is served next, which has waited longest,
// which is parked, and which falls due.
package scheduler

import (
	"iter"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
)

// Scheduler is that of one broker. Whoever is about to change a group or its hold calls
// [Scheduler.Touch], and afterwards [Scheduler.Settle].
type Scheduler struct {
	set    *table.Set
	groups *group.Groups
	// epoch is 0 unless this broker leads.
	epoch uint64
	// Changed, if set, hears of each group that has been filed.
	Changed func(name group.Name, holder uint64)

	services table.Table[table.Text, Service]
	holds    table.Table[group.Name, holdRow]
	// due has the groups of all services, by their next deadline or retry.
	due   *table.Cell[table.Queue[struct{}]]
	order *table.Order[struct{}]
	limiter

	touched []touched
	// touchedAt indexes them, once they are many.
	touchedAt  map[group.Name]int
	lastSerial uint64
}

// touched is a group that may have to be filed again.
type touched struct {
	// before is how it is filed.
	before  Standing
	next    Hold
	hasRow  bool
	hadTurn bool
}

// New adds the tables of the scheduler to a set.
func New(set *table.Set, groups *group.Groups) *Scheduler {
	const width = 32
	return &Scheduler{
		set:      set,
		groups:   groups,
		services: table.New[table.Text](set, (*Service).fields),
		holds:    table.New[group.Name](set, (*holdRow).fields),
		due:      table.NewCell(set, table.PlacesFields),
		order:    table.NewOrder(set, width, table.NoFields),
		limiter:  newLimiter(set),
	}
}

// Lead starts an epoch, in which earlier holds no longer count. See [Scheduler.ResetHolds].
func (s *Scheduler) Lead(epoch uint64) { s.epoch = epoch }

// Look returns a group's standing. It need not exist.
func (s *Scheduler) Look(name group.Name) Standing { return s.standing(name, s.groups.Summary(name)) }

func (s *Scheduler) standing(name group.Name, summary group.Summary) Standing {
	standing := Standing{Name: name, Summary: summary}
	if row := s.holds.Get(name); row != nil && row.epoch == s.epoch {
		standing.Hold = row.Hold
	} else {
		standing.Hold = defaultHold(&summary)
	}
	return standing
}

// Holder returns the number of the transaction that has locked a group, or 0.
func (s *Scheduler) Holder(name group.Name) uint64 {
	if row := s.holds.Get(name); row != nil && row.epoch == s.epoch {
		return row.Holder
	}
	return 0
}

// Touch notes how a group is filed, before it changes. It returns the hold that the group is to have,
// which the caller may change until the next call.
func (s *Scheduler) Touch(name group.Name) *Hold { return &s.touch(name).next }

// EndTurn unlocks a group, and sends it to the back of the line. A delay can outlast the turn, since a
// group can be locked for its state alone.
func (s *Scheduler) EndTurn(name group.Name, now change.Deadline) {
	t := s.touch(name)
	t.hadTurn = true
	delay := t.next.Release.Until
	t.next = Hold{}
	if delay > now {
		t.next.Release.Until = delay
	}
}

// searched is how many groups an entry may touch before a map is quicker than a search.
const searched = 8

func (s *Scheduler) findTouched(name group.Name) *touched {
	for i := range s.touched[:min(len(s.touched), searched)] {
		if s.touched[i].before.Name == name {
			return &s.touched[i]
		}
	}
	if i, found := s.touchedAt[name]; found {
		return &s.touched[i]
	}
	return nil
}

// IsTouched reports whether a group has been touched since the last settling.
func (s *Scheduler) IsTouched(name group.Name) bool { return s.findTouched(name) != nil }

func (s *Scheduler) touch(name group.Name) *touched {
	if t := s.findTouched(name); t != nil {
		return t
	}
	if len(s.touched) >= searched {
		if s.touchedAt == nil {
			s.touchedAt = map[group.Name]int{}
		}
		s.touchedAt[name] = len(s.touched)
	}
	s.touched = append(s.touched, touched{})
	t := &s.touched[len(s.touched)-1]
	t.before.Name = name
	t.before.Summary = s.groups.Summary(name)
	t.before.Hold = defaultHold(&t.before.Summary)
	t.before.value = s.filedValue(name)
	t.next = t.before.Hold
	if row := s.holds.Get(name); row != nil {
		t.hasRow = true
		t.before.Hold = row.Hold
		if row.epoch == s.epoch {
			t.next = row.Hold
		}
	}
	return t
}

// Touched yields the groups that have been touched.
func (s *Scheduler) Touched(yield func(group.Name) bool) {
	for i := 0; i < len(s.touched) && yield(s.touched[i].before.Name); {
		i++
	}
}

// Forget is for groups whose changes have been undone.
func (s *Scheduler) Forget() {
	const worthKeeping = 1024
	s.touched = s.touched[:0]
	if cap(s.touched) > worthKeeping {
		s.touched = nil
	}
	s.touchedAt = nil
}

// Settle files the touched groups again. A replay gives no time. lastMessage is the last id that was
// given out before they were touched.
func (s *Scheduler) Settle(now change.Deadline, lastMessage uint64) {
	for i := range s.touched {
		t := &s.touched[i]
		after := Standing{Name: t.before.Name, Summary: s.groups.Summary(t.before.Name), Hold: t.next}
		s.complete(&after, t.hadTurn, now, lastMessage)
		after.value = s.presentValue(&after)
		s.file(&t.before, &after)
		if after.Hold != defaultHold(&after.Summary) {
			*s.holds.Edit(after.Name) = holdRow{after.Hold, s.epoch}
		} else if t.hasRow {
			s.holds.Delete(after.Name)
		}
		if s.Changed != nil {
			s.Changed(after.Name, after.Holder)
		}
	}
	s.Forget()
}

// complete gives a standing the status and the ticket that it is to be filed under.
func (s *Scheduler) complete(g *Standing, hadTurn bool, now change.Deadline, lastMessage uint64) {
	if !g.Listed() {
		g.Hold = Hold{}
	}
	g.waiting = waitingAt(&g.Summary, g.Release, now)
	switch {
	case g.waiting != ready:
		g.ticket = ticket{}
	case s.epoch == 0:
		g.ticket = ticket{message: g.OldestID}
	case g.ticket.message != 0 || g.Holder != 0:
	case g.OldestID > lastMessage && !hadTurn:
		// Its oldest message has just come, so its default place is at the back.
		g.ticket = ticket{message: g.OldestID}
	default:
		s.lastSerial++
		g.ticket = ticket{max(lastMessage, 1), s.lastSerial}
	}
}

// ResetHolds touches up to count groups whose holds are left from another epoch, or with all any
// groups that have one, from a name on. It returns where to go on, and whether there are more.
func (s *Scheduler) ResetHolds(from group.Name, count int, all bool) (next group.Name, more bool) {
	for name, row := range s.holds.From(from) {
		if count == 0 {
			return name, true
		}
		count--
		if all || row.epoch != s.epoch {
			t := s.touch(name)
			t.next = defaultHold(&t.before.Summary)
		}
	}
	return next, false
}

// NextDue returns when the first group falls due, or 0.
func (s *Scheduler) NextDue() change.Deadline {
	if first := s.due.Get().First(); first != nil {
		return change.Deadline(first.Rank)
	}
	return 0
}

// Due yields the groups that are due, from a place in their order on. The caller must not settle meanwhile.
func (s *Scheduler) Due(from table.Place, now change.Deadline) iter.Seq2[table.Place, group.Name] {
	return func(yield func(table.Place, group.Name) bool) {
		for item := range s.order.From(s.due.Get(), from) {
			if item.Rank > now.Rank() || !yield(item.Place, table.SplitName(item.Name)) {
				return
			}
		}
	}
}
