package table

import (
	"fmt"
	"slices"
)

func (t *cachedTable[K, V]) Check(what string) error {
	count := 0
	for range t.All() {
		count++
	}
	if count != t.Len() {
		return fmt.Errorf("there are %d %s, but %d are counted", count, what, t.Len())
	}
	return nil
}

// Check returns an error unless a queue has items at just these places, which may be in any order.
// One with a rank of 0 is left out, unless all is set.
func (o *Order[V]) Check(what string, q *Queue[V], want []Place, all bool) error {
	want = slices.DeleteFunc(slices.Clone(want), func(place Place) bool { return place.Rank == 0 && !all })
	slices.SortFunc(want, Place.Compare)
	var got []Place
	for item := range o.All(q) {
		got = append(got, item.Place)
	}
	if !slices.Equal(got, want) || q.Len() != len(want) {
		return fmt.Errorf("%s counts %d and has %v, but the rows give %v", what, q.Len(), got, want)
	}
	return nil
}

// Check is like [Order.Check], by priority.
func (l *Lines[V]) Check(what string, o *Order[V], want []Spot) error {
	byPriority := map[int][]Place{}
	for _, spot := range want {
		if spot.Rank != 0 {
			byPriority[spot.Priority] = append(byPriority[spot.Priority], spot.Place)
		}
	}
	for priority, q := range l.All() {
		if err := o.Check(what, q, byPriority[priority], false); err != nil {
			return err
		}
		delete(byPriority, priority)
	}
	if len(byPriority) > 0 {
		return fmt.Errorf("%s lacks %v", what, byPriority)
	}
	return nil
}
