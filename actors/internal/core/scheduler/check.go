package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
)

// Check compares the orders and counts with the groups and their holds. It holds them all in memory.
func (s *Scheduler) Check() error {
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
	for _, service := range slices.Sorted(maps.Keys(byService)) {
		groups := byService[service]
		if err := errors.Join(s.checkService(s.Service(service), groups), s.checkLines(service, groups)); err != nil {
			problems = append(problems, fmt.Errorf("service %q: %w", service, err))
		}
		for _, g := range groups {
			due = append(due, table.PlaceAt(g.filing().due, g.Name.Joined()))
		}
	}
	if s.services.Len() != len(byService) {
		problem := fmt.Errorf("%d services have groups, but %d have rows", len(byService), s.services.Len())
		problems = append(problems, problem)
	}
	var reviews []table.Place
	for key, row := range s.usages.All() {
		reviews = append(reviews, table.PlaceAt(row.reviewAt.Rank(), key.Joined()))
	}
	return errors.Join(append(problems,
		s.order.Check("the order of deadlines", s.due.Get(), due, false),
		s.order.Check("the order of reviews", s.reviews.Get(), reviews, false))...)
}

func (s *Scheduler) checkService(row *Service, groups []Standing) error {
	var counts Counts
	var byAge, parked, parkedDue, lockedEmpty []table.Place
	for _, g := range groups {
		counts.add(&g, 1)
		name := g.Name.Name
		f := g.filing()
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
		s.order.Check("its order by age", &row.byAge, byAge, false),
		s.order.Check("its parked groups", &row.parked, parked, false),
		s.order.Check("the deadlines of its parked groups", &row.parkedDue, parkedDue, false),
		s.order.Check("its empty locked groups", &row.lockedEmpty, lockedEmpty, false))
}

func (s *Scheduler) checkLines(service string, groups []Standing) error {
	row := s.Service(service)
	spots := map[string][]table.Spot{}
	for _, g := range groups {
		f := g.filing()
		spots[f.value] = append(spots[f.value], f.inLine(g.Name.Name))
	}
	problems := []error{row.ready.Check("its line", s.order, spots[exempt])}
	delete(spots, exempt)
	var standIns []table.Spot
	byValue, atLimit := 0, 0
	for key, line := range s.lines.Range(table.Name{Owner: service}, table.Beyond(service)) {
		problems = append(problems, line.Check("the line of "+key.Name, s.order, spots[key.Name]))
		delete(spots, key.Name)
		byValue += line.Len()
		if s.isClosed(key) {
			atLimit += line.Len()
		} else {
			standIns = append(standIns, standIn(key.Name, line))
		}
	}
	if len(spots) > 0 || byValue != row.byValue || atLimit != row.atLimit {
		problem := fmt.Errorf("its lines have %d groups, %d of them at a limit, and lack %v; it counts %d and %d",
			byValue, atLimit, spots, row.byValue, row.atLimit)
		problems = append(problems, problem)
	}
	return errors.Join(append(problems, row.values.Check("its line of values", s.order, standIns))...)
}
