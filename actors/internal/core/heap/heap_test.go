package heap

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

type item struct {
	rank, tie int64
	slot      Slot
}

type order struct{}

func (order) Rank(i *item) int64     { return i.rank }
func (order) Before(a, b *item) bool { return a.tie < b.tie }
func (order) Slot(i *item) *Slot     { return &i.slot }

type queue interface {
	Place(*item, bool)
	First() *item
	Len() int
	Items() []*item
}

func TestEachAgreesWithASortedList(t *testing.T) {
	for name, q := range map[string]queue{"heap": &Heap[item, order]{}, "line": &Line[item, order]{}} {
		random := rand.New(rand.NewPCG(1, 2))
		items := make([]*item, 2*worthShrinking)
		for i := range items {
			items[i] = &item{tie: int64(i)}
		}
		// Ranks mostly rise. The queue fills and empties, twice.
		for step := range 40 * len(items) {
			changed := items[random.IntN(len(items))]
			filling := step/(10*len(items))%2 == 0
			changed.rank = int64(step/2) - random.Int64N(2)*random.Int64N(40)
			q.Place(changed, filling && random.IntN(9) > 0)
			if step%97 != 0 && step > 100 {
				continue
			}
			inOrder := func(a, b *item) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.tie, b.tie)) }
			placed := slices.DeleteFunc(slices.Clone(items), func(i *item) bool { return i.slot == 0 })
			want := slices.SortedFunc(slices.Values(placed), inOrder)
			same := slices.Equal(slices.SortedFunc(slices.Values(q.Items()), inOrder), want)
			if !same || q.Len() != len(want) || q.First() != append(want, nil)[0] {
				t.Fatalf("the %s differs after step %d", name, step)
			}
		}
		if line, ok := q.(*Line[item, order]); ok && len(line.links) > worthShrinking {
			t.Errorf("a line of %d keeps room for %d", line.Len(), len(line.links))
		}
	}
}
