package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A request, its reply and a change of shared state. The reply and the change are one commit.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "parley-"))
	defer func() { _ = os.RemoveAll(dir) }()
	config := actors.Config{DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	broker := must(actors.Start(ctx, config))
	defer func() { _ = broker.Stop() }()
	conn := must(broker.Connect())
	services := map[string]messages.Service{"shop": {}, "orders": {}}
	must(client.NewAdmin(conn).Apply(ctx, messages.Apply{Catalog: messages.Catalog{Services: services}}))

	var (
		order   = client.Type[int]("order")
		receipt = client.Type[string]("receipt")
		sold    = client.Key[int]{Name: "sold", TTL: 24 * time.Hour, Global: true}
	)
	shop, orders := client.New(conn, "shop"), client.New(conn, "orders")

	must(shop.Do(ctx, func(ops *client.Ops) { ops.Begin("orders").Send(order.New(3)) }))

	delivery := must(orders.Receive(ctx, messages.Receive{}))[0]
	count := must(order.Read(&delivery.Messages[0]))
	must(orders.Consume(ctx, delivery, func(ops *client.Ops) {
		sold.Stage(ops, messages.Increment, count)
		ops.On(delivery.Messages[0].Handle).Send(receipt.New("thanks")).End()
	}))

	delivery = must(shop.Receive(ctx, messages.Receive{Max: new(2)}))[0]
	fmt.Println(must(receipt.Read(&delivery.Messages[0])), delivery.Messages[1].Type)
	must(shop.Consume(ctx, delivery, func(ops *client.Ops) { ops.On(delivery.Messages[0].Handle).End() }))
	fmt.Println(must(sold.GetOrAdd(ctx, shop, 0)))
	// Output:
	// thanks parley/end
	// 3
}
