package demo

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var (
	demoMail    = client.Type[string]("receipt")
	demoDigest  = client.Type[struct{}]("digest")
	demoRevenue = client.Key[int]{Name: "revenue/today", TTL: 24 * time.Hour, Global: true}
	demoToken   = client.Key[string]{Name: "gateway/token", TTL: time.Hour, Secret: true}
	demoPrices  = map[string]int{"teapot": 1900, "kettle": 3400, "cup": 600}
)

// demoCatalog has something for each of the console's views that one broker can fill.
func demoCatalog() messages.Catalog {
	retryDelay := new(messages.Duration(200 * time.Millisecond))
	twoAtOnce := []messages.DeliveryLimit{{Concurrent: 2}}
	return messages.Catalog{
		Services: map[string]messages.Service{
			"shop":     {},
			"orders":   {Indexes: map[string]string{"sku": "/sku"}},
			"payments": {MaxAttempts: new(3), RetryDelay: retryDelay, Limits: twoAtOnce},
			"mail":     {MaxAttempts: new(2), RetryDelay: retryDelay, OnPoison: messages.PoisonFail},
			"returns":  {Indexes: map[string]string{"status": "/status"}},
		},
		Topics: map[string]messages.Topic{"paid": {To: []string{"mail"}}},
		Schedules: map[string]messages.Schedule{
			"digest": {Every: messages.Duration(time.Minute), To: "mail", Group: "digest", Type: string(demoDigest)},
		},
	}
}

// keepShop runs a small shop beside the console until the context ends.
func (s *tempBroker) keepShop(ctx context.Context, g *cli.Globals, web *webserver.Server) error {
	if _, err := s.admin.Apply(ctx, messages.Apply{Catalog: demoCatalog()}); err != nil {
		return err
	}
	shop := client.New(s.conn, "shop", client.WithInstance("shop-1"))
	if err := startDemoReturns(ctx, shop); err != nil {
		return err
	}
	if err := demoToken.AddOrUpdate(ctx, client.New(s.conn, "payments"), "not-a-real-token"); err != nil {
		return err
	}
	if err := web.ServeBroker(ctx, s.broker, messages.DefaultBroker, "", s.config.Logger); err != nil {
		return err
	}
	const task = "Orders keep coming. The payment of order-3 is parked: find out why, and resume it. Ctrl-C stops."
	address := webserver.ConsoleAddress{Console: web.URL(), URL: s.broker.URL()}
	if err := cli.Show(g, address, "Console: "+address.Console, "Broker:  "+address.URL, task); err != nil {
		return err
	}
	returns := durable.New(demoReturn, durable.Config{})
	defer returns.Close()
	group, running := errgroup.WithContext(ctx)
	for name, handler := range map[string]worker.Handler{
		"shop": demoShop(), "orders": demoOrders(), "payments": demoPayments(), "mail": demoMailer(),
		"returns": returns,
	} {
		group.Go(func() error {
			service := client.New(s.conn, name, client.WithInstance(name+"-1"))
			return worker.Serve(running, service, handler, worker.MaxReaders(2), worker.WithLogger(s.config.Logger))
		})
	}
	group.Go(func() error { return placeOrders(running, shop) })
	err := group.Wait()
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// placeOrders comes in waves, at whose height the payments fall behind.
func placeOrders(ctx context.Context, shop *client.Client) error {
	for number, start := 2, time.Now(); ; number++ {
		order := demoOrder{SKU: []string{"teapot", "kettle", "cup"}[number%3], Count: 1 + rand.N(4)}
		if _, err := shop.Do(ctx, func(ops *client.Ops) {
			ops.Begin("orders", client.ToGroup(fmt.Sprint("order-", number))).Send(demoOrdered.New(order))
		}); err != nil {
			return err
		}
		perSecond := 5 + 4*math.Sin(time.Since(start).Seconds()/5)
		if err := demoWait(ctx, time.Duration(float64(time.Second)/perSecond)); err != nil {
			return err
		}
	}
}

func demoWait(ctx context.Context, span time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(span):
		return nil
	}
}

func demoShop() worker.Handler {
	shop := worker.New[struct{}]()
	worker.On(shop, demoConfirmed, func(context.Context, *worker.Turn[struct{}], demoReceipt) error { return nil })
	return shop
}

func demoOrders() worker.Handler {
	orders := worker.New[demoOrder]()
	worker.On(orders, demoOrdered, func(ctx context.Context, t *worker.Turn[demoOrder], order demoOrder) error {
		t.State = order
		charge := demoReceipt{Cents: order.Count * demoPrices[order.SKU]}
		t.Begin("payments", client.ToGroup(t.Delivery.Group)).Send(demoCharge.New(charge))
		sold := client.Key[int]{Name: "sold/" + order.SKU, TTL: time.Hour, Global: true}
		_, err := sold.Increment(ctx, t, order.Count)
		return err
	})
	worker.On(orders, demoCharged, func(_ context.Context, t *worker.Turn[demoOrder], receipt demoReceipt) error {
		t.Post("paid", demoMail.New(t.Delivery.Group), client.ToGroup(t.Delivery.Group))
		t.Origin().Send(demoConfirmed.New(receipt)).End()
		t.ClearState()
		return nil
	})
	return orders
}

func demoPayments() worker.Handler {
	payments := worker.New[struct{}]()
	worker.On(payments, demoCharge, func(ctx context.Context, t *worker.Turn[struct{}], charge demoReceipt) error {
		if err := demoWait(ctx, 200*time.Millisecond+rand.N(200*time.Millisecond)); err != nil {
			return err
		}
		// Attempts keep counting after a resume, so that mends it.
		if t.Delivery.Group == "order-3" && t.Message.Attempt <= 3 {
			return errors.New("the card gateway answered 503 Service Unavailable")
		}
		t.Reply(demoCharged.New(charge)).End()
		_, err := demoRevenue.Increment(ctx, t, charge.Cents)
		return err
	})
	return payments
}

func demoMailer() worker.Handler {
	var refusals atomic.Int32
	mail := worker.New[struct{}]()
	worker.On(mail, demoMail, func(_ context.Context, _ *worker.Turn[struct{}], order string) error {
		// By the time of a redrive, the mailbox has room.
		if order == "order-2" && refusals.Add(1) <= 2 {
			return errors.New("the customer's mailbox is full")
		}
		return nil
	})
	worker.On(mail, demoDigest, func(context.Context, *worker.Turn[struct{}], struct{}) error { return nil })
	return mail
}
