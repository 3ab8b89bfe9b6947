// Package shoptest checks a handler of orders, however it is written.
package shoptest

import (
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/examples/internal/shop"
	"github.com/parley/parley/scenarios/parleytest"
)

// Run places orders that succeed, that are refused and that time out.
func Run(t *testing.T, orders worker.Handler) {
	services := []string{"customer", "orders", "stock", "payment"}
	broker := parleytest.Start(t, parleytest.Services(services...))
	all := parleytest.Workers{"orders": orders, "stock": shop.Stock(), "payment": shop.Payment()}
	customer := broker.Client("customer")
	if err := shop.Shelf.At("tea").AddOrUpdate(t.Context(), customer, 5); err != nil {
		t.Fatal(err)
	}

	place := func(count, cents int) {
		broker.Do("customer", func(ops *client.Ops) {
			ops.Begin("orders").Send(shop.Ordered.New(shop.Order{SKU: "tea", Count: count, Cents: cents}))
		})
	}
	expectKey := func(key client.Key[int], want int) {
		t.Helper()
		if got, _, err := key.TryGetValue(t.Context(), customer); err != nil || got != want {
			t.Errorf("%s is %d (%v), want %d", key.Name, got, err, want)
		}
	}
	expect := func(want shop.Outcome, shelf, takings int) {
		t.Helper()
		broker.Drain(all)
		received := broker.Receive("customer")
		if len(received) != 2 {
			t.Fatalf("got %v, want an outcome and the end", received)
		}
		if got, err := shop.Answered.Read(&received[0]); err != nil || got != want {
			t.Errorf("got %+v (%v), want %+v", got, err, want)
		}
		expectKey(shop.Shelf.At("tea"), shelf)
		expectKey(shop.Takings, takings)
	}

	place(2, 600)
	expect(shop.Outcome{Number: 1}, 3, 600)
	place(4, 1200)
	expect(shop.Outcome{Refused: "out of stock"}, 3, 600)
	place(1, 999_999)
	expect(shop.Outcome{Refused: "card declined"}, 3, 600)
	place(-1, 300)
	expect(shop.Outcome{Refused: "negative count"}, 3, 600)
	place(1, -300)
	expect(shop.Outcome{Refused: "negative price"}, 3, 600)
	place(4, 999_999)
	broker.Drain(parleytest.Workers{"orders": orders, "stock": shop.Stock()})
	expect(shop.Outcome{Refused: "out of stock"}, 3, 600)

	// Payment is down while the goods are reserved, and the broker restarts.
	place(1, 300)
	broker.Drain(parleytest.Workers{"orders": orders, "stock": shop.Stock()})
	expectKey(shop.Shelf.At("tea"), 2)
	broker.Restart()
	broker.Advance(shop.Patience)
	expect(shop.Outcome{Refused: "timed out"}, 3, 600)

	// The customer's error overtakes the order.
	broker.Do("customer", func(ops *client.Ops) {
		ops.Begin("orders").Send(shop.Ordered.New(shop.Order{SKU: "tea", Count: 1})).Fail(1, "never mind")
	})
	place(3, 900)
	expect(shop.Outcome{Number: 2}, 0, 1500)
	for service, handler := range all {
		turns := broker.Turns(service)
		if len(turns) == 0 {
			t.Errorf("%s has had no turn", service)
		}
		for _, turn := range turns {
			if differences := turn.Rerun(t.Context(), handler).Differences; differences != nil {
				t.Errorf("a rerun of %s at position %d differs: %q", service, turn.Position, differences)
			}
		}
	}
	for _, service := range services {
		if left := broker.Status(service); left.Groups+left.Endpoints+left.Depth > 0 {
			t.Errorf("something is left over: %+v", left)
		}
	}
}
