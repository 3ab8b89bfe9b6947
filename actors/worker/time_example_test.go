package worker_test

import (
	"context"
	"fmt"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// A cart goes a week after its last change, unless it has been ordered.
func ExampleWorker_StateTTL() {
	type Cart struct {
		Items   int
		Ordered bool
	}
	Changed := client.Type[Cart]("changed")
	carts := worker.New[Cart]()
	worker.On(carts, Changed, func(_ context.Context, t *worker.Turn[Cart], cart Cart) error {
		t.State = cart
		return nil
	})
	carts.StateTTL(func(cart Cart) time.Duration {
		if cart.Ordered {
			return client.Never
		}
		return 7 * 24 * time.Hour
	})

	broker := parleytest.Open(parleytest.Services("carts"))
	defer broker.Close()
	broker.Post("carts", Changed.New(Cart{Items: 1}), client.ToGroup("a"))
	broker.Post("carts", Changed.New(Cart{Items: 2}), client.ToGroup("b"))
	broker.Post("carts", Changed.New(Cart{Items: 2, Ordered: true}), client.ToGroup("b"))
	broker.RunFor(7*24*time.Hour, parleytest.Workers{"carts": carts})
	fmt.Println(parleytest.State[Cart](broker, "carts", "a"), parleytest.State[Cart](broker, "carts", "b"))
	// Output: {0 false} {2 true}
}
