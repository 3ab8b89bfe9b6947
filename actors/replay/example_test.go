package replay_test

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// A group's state at each moment at which it was changed.
func Example() {
	ctx := context.Background()
	broker := parleytest.Open(parleytest.Services("orders"))
	defer broker.Close()
	for _, state := range []string{"placed", "paid"} {
		broker.Do("orders", func(ops *client.Ops) { ops.SetState(state, client.Group("order-7")) })
	}

	// For a backup or a stopped broker, use store.Open.
	stored := store.Connect(broker.Admin(), messages.DefaultBroker)
	history := replay.New(stored.Reader, stored.Broker)
	for entry, err := range history.Log(ctx, replay.Query{Filter: replay.Filter{Group: "order-7"}}) {
		moment := must(history.At(ctx, replay.AtPosition(must(entry, err).Position)))
		fmt.Println(entry.Position, entry.By, must(moment.Group(ctx, "orders", "order-7")).State)
	}
	// Output:
	// 2 orders "placed"
	// 3 orders "paid"
}
