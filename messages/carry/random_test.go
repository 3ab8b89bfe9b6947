package carry_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

type item struct {
	SKU   string
	N     int    `json:",omitempty"`
	Extra string `json:",omitzero"`
}

type basket struct {
	Open, Done []item
	Held       map[string]item
	Current    *item
}

type oldItem struct {
	SKU string
	N   int `json:",omitempty"`
}

type oldBasket struct {
	Open, Done []oldItem
	Held       map[string]oldItem
	Current    *oldItem
}

// Random changes are made through the newer type. The older one has to reach the same value, or refuse.
func TestAnOlderTypeWritesWhatANewerOneWouldOrNothing(t *testing.T) {
	const rounds = 3000
	random := rand.New(rand.NewPCG(1, 2))
	made := 0
	fresh := func(extra bool) item {
		made++
		created := item{SKU: fmt.Sprint("s", made), N: random.IntN(3)}
		if extra {
			created.Extra = fmt.Sprint("e", made)
		}
		return created
	}
	stored := func() item { return fresh(random.IntN(4) > 0) }
	refusals := 0
	for range rounds {
		b := basket{
			Open: []item{stored(), stored(), stored(), stored()}, Done: []item{stored()},
			Held: map[string]item{"a": stored(), "b": stored()}, Current: new(stored()),
		}
		first := mustEncode(t, b)
		for left := random.IntN(3); left >= 0; left-- {
			i := random.IntN(len(b.Open))
			key := slices.Sorted(maps.Keys(b.Held))[0]
			chosen := b.Open[i]
			switch random.IntN(9) {
			case 0:
				b.Open[i].N++
			case 1:
				b.Open = slices.Delete(b.Open, i, i+1)
			case 2:
				b.Open = slices.Insert(b.Open, i, fresh(false))
			case 3:
				slices.Reverse(b.Open)
			case 4:
				b.Open[i] = fresh(false)
			case 5:
				b.Open = slices.Delete(b.Open, i, i+1)
				b.Done = append(b.Done, chosen)
			case 6:
				// Last, since an entry whose value is gone for good counts as changed, and keeps its fields.
				b.Open[i], b.Held[key] = b.Held[key], chosen
				left = 0
			case 7:
				b.Held[fmt.Sprint("k", len(b.Held))] = fresh(false)
			case 8:
				b.Current.N++
			}
		}
		want := mustEncode(t, b)
		got := rewrite(t, first, func(old *oldBasket) { *old = mustDecode[oldBasket](t, want) })
		if got == refused {
			refusals++
		} else if !reflect.DeepEqual(mustDecode[basket](t, got), b) {
			t.Fatalf("from %s\ngot  %s\nwant %s", first, got, want)
		}
	}
	if refusals > rounds*2/3 {
		t.Errorf("%d of %d changes were refused", refusals, rounds)
	}
}

func mustEncode(t *testing.T, value basket) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func mustDecode[T any](t *testing.T, text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}
