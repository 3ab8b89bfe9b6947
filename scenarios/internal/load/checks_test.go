package load

import (
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/parley/parley/messages"
)

func TestCheckFindsEachFault(t *testing.T) {
	sound := func() *history {
		return &history{placed: 3, handled: []int{1, 0, 2}, ledger: []int{0, 1, 2}, counts: map[string]int{"key": 3}}
	}
	if err := sound().check(); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		damage func(*history)
		want   string
	}{
		"lost":                {func(h *history) { h.ledger = []int{0, 2} }, "order 2 stands where 1"},
		"last lost":           {func(h *history) { h.ledger = []int{0, 1} }, "2 orders, but 3"},
		"twice":               {func(h *history) { h.ledger = []int{0, 1, 1, 2} }, "order 1 stands where 2"},
		"reordered":           {func(h *history) { h.ledger = []int{1, 0, 2} }, "order 1 stands where 0"},
		"lost and done again": {func(h *history) { h.handled = []int{0, 1, 2, 1} }, "workers: order 1 stands"},
		"refused but done":    {func(h *history) { h.handled = []int{0, 1} }, "workers: 2 orders"},
		"half a commit":       {func(h *history) { h.counts["key"] = 2 }, "key is 2"},
	} {
		damaged := sound()
		test.damage(damaged)
		if err := damaged.check(); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestKeyModelFindsLostAndRepeatedWrites(t *testing.T) {
	for read, want := range map[maybe]bool{{true, 5}: true, {}: false, {true, 10}: false} {
		history := []porcupine.Operation{
			{Input: keyCommand{messages.Increment, "k", 5}, Output: maybe{true, 5}, Call: 1, Return: 2},
			{Input: keyCommand{messages.TryGetValue, "k", 0}, Output: read, Call: 3, Return: 4},
		}
		if got := porcupine.CheckOperations(keyModel, history); got != want {
			t.Errorf("reading %v after an increment by 5: linearizable is %t; want %t", read, got, want)
		}
	}
}
