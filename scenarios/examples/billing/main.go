// Billing runs subscriptions: a trial, a charge each month, and dunning. With the argument past-due it
// lists the customers who owe money.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/examples/internal/launch"
)

// services returns the handler of each. Tell stands for what the subscribers do with a receipt.
func services(reader *client.Reader, charge gateway, tell func(service string, r receipt)) map[string]worker.Handler {
	subscriber := worker.New[struct{}]()
	worker.On(subscriber, paid, func(_ context.Context, t *worker.Turn[struct{}], r receipt) error {
		tell(t.Service(), r)
		return nil
	})
	return map[string]worker.Handler{
		"subscriptions": subscriptions(), "billing-runs": billingRuns(reader), "payments": payments(charge),
		"mail": subscriber, "ledger": subscriber, "analytics": subscriber,
	}
}

// pretendGateway declines the card "expired".
func pretendGateway(_ context.Context, _ string, charge plan) error {
	if charge.Card == "expired" {
		return errDeclined
	}
	return nil
}

func main() {
	launch.Main(func(ctx context.Context, conn *nats.Conn) error {
		reader := client.NewReader(conn, "subscriptions")
		defer reader.Close()
		if slices.Contains(os.Args[1:], "past-due") {
			customers, err := listPastDue(ctx, reader)
			for _, customer := range customers {
				fmt.Println(customer)
			}
			return err
		}
		show := func(service string, r receipt) { fmt.Printf("%s: %+v\n", service, r) }
		return launch.Serve(ctx, conn, services(reader, pretendGateway, show))
	})
}
