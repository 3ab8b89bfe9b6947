package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// history is what became of one customer's orders, which are numbered from 0.
type history struct {
	// placed counts the customer's acknowledged commits.
	placed int
	// handled are the orders in the workers' acknowledged commits, in any order.
	handled []int
	// ledger are the orders that the workers passed on, as they were received after the last kill.
	ledger []int
	// counts are the group states and shared keys that the same commits moved, by name.
	counts map[string]int
}

// check says what the broker lost, repeated, reordered or applied in part.
func (h *history) check() error {
	err := errors.Join(
		onceAndInOrder("acknowledged to workers", slices.Sorted(slices.Values(h.handled)), h.placed),
		onceAndInOrder("ledger", h.ledger, h.placed),
	)
	for name, count := range h.counts {
		if count != h.placed {
			err = errors.Join(err, fmt.Errorf("%s is %d after %d orders", name, count, h.placed))
		}
	}
	return err
}

func onceAndInOrder(what string, orders []int, placed int) error {
	for i, number := range orders {
		if number != i {
			return fmt.Errorf("%s: order %d stands where %d belongs", what, number, i)
		}
	}
	if len(orders) != placed {
		return fmt.Errorf("%s: %d orders, but %d were placed", what, len(orders), placed)
	}
	return nil
}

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
