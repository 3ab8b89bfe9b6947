package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type demoOrder struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
}

type demoReceipt struct {
	Cents int `json:"cents"`
}

var (
	demoOrdered   = client.Type[demoOrder]("order")
	demoCharge    = client.Type[demoReceipt]("charge")
	demoCharged   = client.Type[demoReceipt]("charged")
	demoConfirmed = client.Type[demoReceipt]("confirmed")
	demoStock     = client.Key[int]{Name: "stock/teapot", TTL: 24 * time.Hour, Global: true, Min: new(int64(0))}
)

// orderStory is one order, told step by step. Each step returns what it has seen.
type orderStory struct {
	*tempBroker
	shop, orders, payments *client.Client
	// held is the delivery that the restart interrupts.
	held     messages.Delivery
	customer string
}

func tellOrderStory(ctx context.Context, s *tempBroker, g *cli.Globals) error {
	story := &orderStory{
		tempBroker: s,
		shop:       client.New(s.conn, "shop"),
		orders:     client.New(s.conn, "orders"),
		payments:   client.New(s.conn, "payments"),
	}
	for _, step := range []struct {
		who string
		run func(context.Context) (string, error)
	}{
		{"broker", story.declare}, {"shop", story.order}, {"orders", story.reserve}, {"payments", story.startCharging},
		{"broker", story.interrupt}, {"payments", story.commitTooLate}, {"payments", story.charge},
		{"orders", story.confirm}, {"shop", story.finish}, {"broker", story.sumUp},
	} {
		seen, err := step.run(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", step.who, err)
		}
		line := fmt.Sprintf("%-9s %s", step.who, seen)
		if err := cli.Show(g, map[string]string{"who": step.who, "did": seen}, line); err != nil {
			return err
		}
	}
	return nil
}

func (s *orderStory) declare(ctx context.Context) (string, error) {
	services := map[string]messages.Service{"shop": {}, "orders": {}, "payments": {}}
	if _, err := s.admin.Apply(ctx, messages.Apply{Catalog: messages.Catalog{Services: services}}); err != nil {
		return "", err
	}
	stock, err := demoStock.Increment(ctx, s.orders, 10)
	return fmt.Sprintf("runs at %s, with %d teapots in the shared key %s", s.broker.URL(), stock, demoStock.Name), err
}

func (s *orderStory) order(ctx context.Context) (string, error) {
	reply, err := s.shop.Do(ctx, func(ops *client.Ops) {
		dialog := ops.Begin("orders", client.ToGroup("order-1"), client.Lifetime(time.Hour))
		dialog.Send(demoOrdered.New(demoOrder{SKU: "teapot", Count: 3}))
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("begins dialog %s with orders, and sends an order", reply.Results[0].Dialog), nil
}

func (s *orderStory) reserve(ctx context.Context) (string, error) {
	const teapotCents = 1900
	delivery, order, err := receiveOne(ctx, s.orders, demoOrdered)
	if err != nil {
		return "", err
	}
	s.customer = delivery.Messages[0].Handle
	reply, err := s.orders.Consume(ctx, delivery, func(ops *client.Ops) {
		demoStock.Stage(ops, messages.Increment, -order.Count)
		ops.SetState(order)
		ops.Begin("payments").Send(demoCharge.New(demoReceipt{Cents: order.Count * teapotCents}))
	})
	if err != nil {
		return "", err
	}
	const text = "in one commit: consumes it, takes %d from stock (%s left), saves %s, and asks payments in dialog %s"
	return fmt.Sprintf(text, order.Count, reply.Results[0].Value, delivery.Group, reply.Results[2].Dialog), nil
}

func (s *orderStory) startCharging(ctx context.Context) (_ string, err error) {
	var charge demoReceipt
	s.held, charge, err = receiveOne(ctx, s.payments, demoCharge)
	return fmt.Sprintf("receives a charge of %d cents, and has not committed yet", charge.Cents), err
}

func (s *orderStory) interrupt(ctx context.Context) (string, error) {
	if err := s.restart(ctx); err != nil {
		return "", err
	}
	status, err := s.admin.Status(ctx, messages.StatusQuery{})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("RESTARTS, and rebuilds from %d journal entries: %d endpoints, %d waiting message, %d key",
		status.Position, status.Endpoints, status.Messages, status.Keys), nil
}

func (s *orderStory) commitTooLate(ctx context.Context) (string, error) {
	if _, err := s.payments.Consume(ctx, s.held, nil); !errors.Is(err, messages.LockLost) {
		return "", errors.Join(errors.New("a lock outlived the restart"), err)
	}
	return "is refused with " + string(messages.LockLost) + ", so none of its commit happens", nil
}

func (s *orderStory) charge(ctx context.Context) (string, error) {
	delivery, charge, err := receiveOne(ctx, s.payments, demoCharge)
	if err != nil {
		return "", err
	}
	_, err = s.payments.Consume(ctx, delivery, func(ops *client.Ops) {
		ops.On(delivery.Messages[0].Handle).Send(demoCharged.New(charge)).End()
	})
	return "receives the charge again, replies and ends", err
}

func (s *orderStory) confirm(ctx context.Context) (string, error) {
	delivery, receipt, err := receiveOne(ctx, s.orders, demoCharged)
	if err != nil {
		return "", err
	}
	_, err = s.orders.Consume(ctx, delivery, func(ops *client.Ops) {
		ops.On(delivery.Messages[0].Handle).End()
		ops.On(s.customer).Send(demoConfirmed.New(receipt)).End()
		ops.SetState(nil)
	})
	const text = "gets the reply in %s with its state %s, confirms, and ends both dialogs"
	return fmt.Sprintf(text, delivery.Group, delivery.State), err
}

func (s *orderStory) finish(ctx context.Context) (string, error) {
	delivery, receipt, err := receiveOne(ctx, s.shop, demoConfirmed)
	if err != nil {
		return "", err
	}
	_, err = s.shop.Consume(ctx, delivery, func(ops *client.Ops) { ops.On(delivery.Messages[0].Handle).End() })
	return fmt.Sprintf("has its confirmation for %d cents, and ends", receipt.Cents), err
}

func (s *orderStory) sumUp(ctx context.Context) (string, error) {
	stock, _, err := demoStock.TryGetValue(ctx, s.shop)
	if err != nil {
		return "", err
	}
	status, err := s.admin.Status(ctx, messages.StatusQuery{})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("holds %d endpoints, %d messages and %d dead letters; %d teapots are in stock",
		status.Endpoints, status.Messages, status.DeadLetters, stock), nil
}

func receiveOne[T any](
	ctx context.Context, service *client.Client, expected client.Type[T],
) (delivery messages.Delivery, value T, err error) {
	deliveries, err := service.Receive(ctx, messages.Receive{})
	if err != nil || len(deliveries) == 0 {
		return delivery, value, errors.Join(fmt.Errorf("no %s has come", expected), err)
	}
	value, err = expected.Read(&deliveries[0].Messages[0])
	return deliveries[0], value, err
}
