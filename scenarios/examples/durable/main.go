// Durable runs an order as one durable function, against a backend that only logs. With the argument "check" it
// tells what this build would do to the open orders, and changes nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/examples/internal/launch"
	"github.com/parley/parley/scenarios/internal/orders"
)

func main() {
	shop := orders.Shop{Backend: logging{}, Patience: 48 * time.Hour}
	function := durable.New(shop.Order, durable.Config{})
	launch.Main(func(ctx context.Context, nc *nats.Conn) error {
		if slices.Contains(os.Args[1:], "check") {
			return check(ctx, nc, function)
		}
		return function.Serve(ctx, client.New(nc, "orders"))
	})
}

func check(ctx context.Context, nc *nats.Conn, function *durable.Function) error {
	report, err := function.Check(ctx, client.NewReader(nc, "orders"))
	if err != nil {
		return err
	}
	fmt.Print(report)
	if report.Conflicts > 0 {
		return errors.New("do not deploy this build")
	}
	return nil
}

// logging declines a charge of over 1,000.00.
type logging struct{}

func (logging) Reserve(_ context.Context, key, order, _ string) error {
	return done("reserve", key, order)
}
func (logging) Release(_ context.Context, key, order string) error {
	return done("release", key, order)
}
func (logging) Refund(_ context.Context, key, order string) error { return done("refund", key, order) }
func (logging) Confirm(_ context.Context, key, order, _ string) error {
	return done("confirm", key, order)
}

func (logging) Charge(_ context.Context, key, order string, cents int) (string, error) {
	if cents > 100_000 {
		return "", durable.Fail(402, "the card is declined")
	}
	return "pay-" + order, done("charge", key, order)
}

func (logging) Ship(_ context.Context, key, order, _ string) (string, error) {
	return "parcel-" + order, done("ship", key, order)
}

func (logging) Recall(_ context.Context, key, order string) error { return done("recall", key, order) }

func done(action, key, order string) error {
	slog.Info(action, "order", order, "key", key)
	return nil
}
