package table

import (
	"slices"
	"sort"
)

// sorted is items in the order of their places, in runs of bounded length. Nearly all come at its end
// and leave at its front, which then takes no search. A library's tree searches each time, and takes
// the compiler seconds for each package that can see one.
type sorted[V any] struct {
	// No run is empty.
	runs [][]Item[V]
	size int
}

const maxRun = 128

// locate returns where a place is, or would go. It is beyond the last run if it follows all.
func (s *sorted[V]) locate(place Place) (run, index int, found bool) {
	endsBefore := func(run int) bool { return s.runs[run][len(s.runs[run])-1].Compare(place) < 0 }
	count := len(s.runs)
	if count == 0 || endsBefore(count-1) {
		return count, 0, false
	}
	run = sort.Search(count, func(run int) bool { return !endsBefore(run) })
	index, found = slices.BinarySearchFunc(s.runs[run], place, compareItem)
	return run, index, found
}

func (s *sorted[V]) add(item Item[V]) {
	s.size++
	run, index, _ := s.locate(item.Place)
	switch {
	case run < len(s.runs):
		s.runs[run] = slices.Insert(s.runs[run], index, item)
		if full := s.runs[run]; len(full) > maxRun {
			s.runs[run] = slices.Clone(full[:maxRun/2])
			s.runs = slices.Insert(s.runs, run+1, slices.Clone(full[maxRun/2:]))
		}
	case run == 0:
		s.runs = append(s.runs, []Item[V]{item})
	case len(s.runs[run-1]) < maxRun && s.size <= maxRun, len(s.runs[run-1]) < cap(s.runs[run-1]):
		s.runs[run-1] = append(s.runs[run-1], item)
	default:
		s.runs = append(s.runs, append(make([]Item[V], 0, maxRun), item))
	}
}

func (s *sorted[V]) get(place Place) (item Item[V], found bool) {
	run, index, found := s.locate(place)
	if found {
		item = s.runs[run][index]
	}
	return item, found
}

func (s *sorted[V]) remove(place Place) (item Item[V], found bool) {
	run, index, found := s.locate(place)
	if !found {
		return item, false
	}
	item = s.runs[run][index]
	s.size--
	s.runs[run] = slices.Delete(s.runs[run], index, index+1)
	if len(s.runs[run]) == 0 {
		s.runs = slices.Delete(s.runs, run, run+1)
	}
	return item, true
}

// takeFirst removes and returns the first items.
func (s *sorted[V]) takeFirst(count int) []Item[V] {
	items := make([]Item[V], 0, count)
	for len(items) < count {
		taken := min(count-len(items), len(s.runs[0]))
		items = append(items, s.runs[0][:taken]...)
		s.runs[0] = s.runs[0][taken:]
		if len(s.runs[0]) == 0 {
			s.runs[0] = nil
			s.runs = s.runs[1:]
		}
	}
	s.size -= count
	return items
}

// from passes on the items from a place on, until each returns false.
func (s *sorted[V]) from(place Place, each func(*Item[V]) bool) {
	for run, index, _ := s.locate(place); run < len(s.runs); run, index = run+1, 0 {
		for ; index < len(s.runs[run]); index++ {
			if !each(&s.runs[run][index]) {
				return
			}
		}
	}
}

func (s *sorted[V]) clone() sorted[V] {
	runs := make([][]Item[V], len(s.runs))
	for i, run := range s.runs {
		runs[i] = slices.Clone(run)
	}
	return sorted[V]{runs, s.size}
}
