// Package orders is the durable function that the manual shows. The example program runs it, and
// scenarios/durable kills it.
package orders

import (
	"context"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages/client"
)

// Service is where the function runs. Its result is a tracking number.
const Service = durable.Service[Order, string]("orders")

// Approval is the signal that an order waits for.
const Approval = client.Type[bool]("approval")

// Order is the function's input.
type Order struct {
	SKU   string `json:"sku"`
	Cents int    `json:"cents"`
}

// Backend is the world outside. Each method has its effect once for a key, however often it is called. Release,
// Refund and Recall give back whatever the order has taken, which may be nothing.
type Backend interface {
	Reserve(ctx context.Context, key, order, sku string) error
	Release(ctx context.Context, key, order string) error
	Charge(ctx context.Context, key, order string, cents int) (payment string, err error)
	Refund(ctx context.Context, key, order string) error
	Confirm(ctx context.Context, key, order, payment string) error
	Ship(ctx context.Context, key, order, sku string) (tracking string, err error)
	Recall(ctx context.Context, key, order string) error
}

// Shop has what the function needs.
type Shop struct {
	Backend
	// Patience is how long an order waits for its approval.
	Patience time.Duration
}

// Order reserves, charges, waits for an approval and ships. If it fails on the way, it gives back what it has taken.
func (s Shop) Order(run *durable.Run, order Order) (tracking string, err error) {
	durable.Undo(run, "release", func(ctx context.Context, a *durable.Attempt) error {
		return s.Release(ctx, a.Key, run.Name()) // a.Key is the same at each attempt
	})
	err = durable.Do(run, "reserve", func(ctx context.Context, a *durable.Attempt) error {
		return s.Reserve(ctx, a.Key, run.Name(), order.SKU)
	})
	if err != nil {
		return "", err
	}

	durable.Undo(run, "refund", func(ctx context.Context, a *durable.Attempt) error {
		return s.Refund(ctx, a.Key, run.Name())
	})
	payment, err := durable.Step(run, "charge", func(ctx context.Context, a *durable.Attempt) (string, error) {
		return s.Charge(ctx, a.Key, run.Name(), order.Cents)
	}, durable.Timeout(30*time.Second), durable.Input(order.Cents))
	if err != nil {
		return "", err // runs "refund", then "release"
	}
	_ = durable.Do(run, "confirm", func(ctx context.Context, a *durable.Attempt) error {
		return s.Confirm(ctx, a.Key, run.Name(), payment)
	}, durable.Attempts(3))

	approval := durable.Receive(run, Approval)
	deadline := durable.Sleep(run, "deadline", s.Patience) // 48 hours, holding no worker
	winner, err := durable.First(run, "decision", approval, deadline)
	if err != nil {
		return "", err // the run is cancelled
	}
	if winner == deadline {
		return "", durable.Fail(408, "nobody has approved it")
	}
	approved, err := approval.Get()
	if err != nil {
		return "", err
	}
	if !approved {
		return "", durable.Fail(403, "it was rejected")
	}

	durable.Undo(run, "recall", func(ctx context.Context, a *durable.Attempt) error {
		return s.Recall(ctx, a.Key, run.Name())
	})
	return durable.Step(run, "ship", func(ctx context.Context, a *durable.Attempt) (string, error) {
		return s.Ship(ctx, a.Key, run.Name(), order.SKU)
	})
}
