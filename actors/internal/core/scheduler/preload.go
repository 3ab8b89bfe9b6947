package scheduler

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
)

// Want names the rows that any change to a group needs, for [table.Set.Preload].
func (s *Scheduler) Want(name group.Name) {
	s.groups.Want(name)
	s.holds.Want(name)
}

// WantNext is like [Scheduler.Want] for a delivery.
func (s *Scheduler) WantNext(name group.Name) {
	s.groups.WantNext(name)
	s.holds.Want(name)
}

// preloadLine loads the groups at the head of a service's line, if the first is not in memory.
func (s *Scheduler) preloadLine(first group.Name) {
	if !s.set.Lacks(func() { s.WantNext(first) }) {
		return
	}
	names := []group.Name{first}
	for _, line := range s.Service(first.Owner).ready.All() {
		for item := range s.order.All(line) {
			if len(names) >= s.set.Lookahead() {
				break
			}
			names = append(names, group.Name{Owner: first.Owner, Name: item.Name})
		}
	}
	s.set.Preload(func() {
		for _, name := range names {
			s.WantNext(name)
		}
	})
}

// WantDue is like [Scheduler.Want] for the first few groups that are due.
func (s *Scheduler) WantDue(now change.Deadline, count int) {
	for _, name := range s.Due(table.Place{}, now) {
		if count == 0 {
			return
		}
		s.groups.WantDue(name)
		s.holds.Want(name)
		count--
	}
}
