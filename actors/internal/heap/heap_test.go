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

func TestAHeapAgreesWithASortedList(t *testing.T) {
	random, items := rand.New(rand.NewPCG(1, 2)), make([]*item, 200)
	for i := range items {
		items[i] = &item{tie: int64(i)}
	}
	var heap Heap[item, order]
	for step := range 3000 {
		changed := items[random.IntN(len(items))]
		changed.rank = random.Int64N(40)
		heap.Place(changed, random.IntN(3) > 0)
		want := slices.DeleteFunc(slices.Clone(items), func(i *item) bool { return i.slot == 0 })
		slices.SortFunc(want, func(a, b *item) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.tie, b.tie)) })
		if got := slices.Collect(heap.Ascend); !slices.Equal(got, want) || len(want) > 0 && heap.First() != want[0] {
			t.Fatalf("they differ after step %d", step)
		}
	}
}
