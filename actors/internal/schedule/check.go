package schedule

import (
	"errors"
	"fmt"

	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/actors/internal/table"
)

// Check compares the orders and counts with the groups and their holds. It holds them all in memory.
func (s *Schedule) Check() error {
	byService := map[string][]Standing{}
	add := func(name group.Name) {
		byService[name.Owner] = append(byService[name.Owner], s.touch(name).before)
		s.Forget()
	}
	for name := range s.groups.Names {
		add(name)
	}
	for name := range s.holds.All() {
		if !s.groups.Summary(name).Exists {
			add(name)
		}
	}
	var problems []error
	var due []table.Place
	for service, groups := range byService {
		if err := s.checkService(s.Service(service), groups); err != nil {
			problems = append(problems, fmt.Errorf("service %q: %w", service, err))
		}
		for _, g := range groups {
			due = append(due, table.PlaceAt(g.filing().due, dueName(g.Name)))
		}
	}
	if s.services.Len() != len(byService) {
		problems = append(problems, fmt.Errorf("%d services have groups, but %d have rows", len(byService), s.services.Len()))
	}
	return errors.Join(append(problems, s.order.Check("the order of deadlines", s.due.Get(), due, false))...)
}

func (s *Schedule) checkService(row *Service, groups []Standing) error {
	var counts Counts
	var line []table.Spot
	var byAge, parked, parkedDue, lockedEmpty []table.Place
	for _, g := range groups {
		counts.add(&g, 1)
		name := g.Name.Name
		f := g.filing()
		line = append(line, f.inLine(name))
		byAge = append(byAge, f.byAge(name))
		parked = append(parked, table.PlaceAt(f.parked, name))
		parkedDue = append(parkedDue, table.PlaceAt(f.parkedDue, name))
		lockedEmpty = append(lockedEmpty, table.PlaceAt(f.lockedEmpty, name))
		if g.waiting == ready && g.Holder == 0 && g.ticket.message == 0 || (g.waiting == idle) != (g.Depth == 0) {
			return fmt.Errorf("group %q is stranded: %+v", name, g)
		}
	}
	if counts != row.Counts {
		return fmt.Errorf("it counts %+v, but has %+v", row.Counts, counts)
	}
	return errors.Join(
		row.ready.Check("its line", s.order, line),
		s.order.Check("its order by age", &row.byAge, byAge, false),
		s.order.Check("its parked groups", &row.parked, parked, false),
		s.order.Check("the deadlines of its parked groups", &row.parkedDue, parkedDue, false),
		s.order.Check("its empty locked groups", &row.lockedEmpty, lockedEmpty, false))
}
