package worker_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// An order asks for payment on a dialog of its own. Once that is answered, it takes the next invoice
// number and confirms to the shop, in one commit.
func Example() {
	type Order struct{ Price int }
	var (
		Ordered   = client.Type[Order]("ordered")
		Charge    = client.Type[int]("charge")
		Charged   = client.Type[string]("charged")
		Confirmed = client.Type[string]("confirmed")
		Invoices  = client.Key[int]{Name: "invoices", TTL: 24 * time.Hour}
	)

	orders := worker.New[Order]()
	worker.On(orders, Ordered, func(_ context.Context, t *worker.Turn[Order], order Order) error {
		t.State = order
		t.Begin("payments", client.Lifetime(time.Hour)).Send(Charge.New(order.Price))
		return nil
	})
	worker.On(orders, Charged, func(ctx context.Context, t *worker.Turn[Order], receipt string) error {
		number, err := Invoices.Increment(ctx, t, 1)
		if err != nil {
			return err
		}
		t.Origin().Send(Confirmed.New(fmt.Sprintf("invoice %d for %d, %s", number, t.State.Price, receipt))).End()
		return nil
	})
	orders.OnError(func(_ context.Context, t *worker.Turn[Order], fault messages.DialogError) error {
		t.Origin().Fail(402, fault.Description)
		return nil
	})

	payments := worker.New[struct{}]()
	worker.On(payments, Charge, func(_ context.Context, t *worker.Turn[struct{}], _ int) error {
		t.Reply(Charged.New("paid by card")).End()
		return nil
	})

	// In production: orders.Serve(ctx, client.New(conn, "orders"))
	broker := parleytest.Open(parleytest.Services("shop", "orders", "payments"))
	defer broker.Close()
	broker.Do("shop", func(ops *client.Ops) { ops.Begin("orders").Send(Ordered.New(Order{Price: 30})) })
	broker.Drain(parleytest.Workers{"orders": orders, "payments": payments})
	fmt.Println(broker.Receive("shop")[0].JSON)
	// Output: "invoice 1 for 30, paid by card"
}

func ExampleServe() {
	broker := parleytest.Open(parleytest.Services("mail"))
	defer broker.Close()
	broker.Post("mail", client.Text("welcome", "hello"))

	// In production the context comes from signal.NotifyContext.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err := worker.Serve(ctx, broker.Client("mail"), worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		for message := range tx.Messages() {
			fmt.Println(message.Type, *message.Text)
		}
		stop()
		return nil
	}))
	fmt.Println(err, broker.Status("mail").Depth)
	// Output:
	// welcome hello
	// <nil> 0
}

// A nightly job that takes up to 100 messages of a group in each commit.
func ExampleDrain() {
	Sold := client.Type[int]("sold")
	sums := worker.New[int]()
	worker.On(sums, Sold, func(_ context.Context, t *worker.Turn[int], amount int) error {
		t.State += amount
		return nil
	})

	broker := parleytest.Open(parleytest.Services("sums"))
	defer broker.Close()
	for _, amount := range []int{1, 2, 3} {
		broker.Post("sums", Sold.New(amount), client.ToGroup("north"))
	}
	deliveries, err := worker.Drain(context.Background(), broker.Client("sums"), sums, worker.MaxMessages(100))
	fmt.Println(deliveries, err, parleytest.State[int](broker, "sums", "north"))
	// Output: 1 <nil> 6
}

func ExampleRetryAfter() {
	hooks := worker.New[struct{}]()
	hooks.OnMessage("hook", func(_ context.Context, t *worker.Turn[struct{}]) error {
		fmt.Printf("%s: attempt %d after %q\n", t.Now().Format(time.Kitchen), t.Message.Attempt, t.Message.LastFailure)
		if t.Message.Attempt == 1 {
			return worker.RetryAfter(time.Hour, errors.New("too many requests"))
		}
		return worker.GiveUp(errors.New("gone"))
	})

	broker := parleytest.Open(parleytest.Services("hooks"))
	defer broker.Close()
	broker.Post("hooks", client.Text("hook", ""))
	for range 4 {
		broker.Drain(parleytest.Workers{"hooks": hooks})
		broker.Advance(30 * time.Minute)
	}
	fmt.Println("parked:", broker.Status("hooks").Parked)
	// Output:
	// 12:00PM: attempt 1 after ""
	// 1:00PM: attempt 2 after "too many requests"
	// parked: 1
}

type converter struct{}

func (converter) Handle(_ context.Context, tx *worker.Tx) error {
	fmt.Println("converting", tx.Group())
	return nil
}

func (converter) Close() error {
	fmt.Println("closed")
	return nil
}

func ExampleOnDemand() {
	converters := worker.OnDemand(time.Minute, func(context.Context) (worker.Reader, error) {
		fmt.Println("started")
		return converter{}, nil
	})

	broker := parleytest.Open(parleytest.Services("videos"))
	defer broker.Close()
	broker.Post("videos", client.Text("", ""), client.ToGroup("a"))
	broker.Post("videos", client.Text("", ""), client.ToGroup("b"))
	broker.Drain(parleytest.Workers{"videos": converters})
	fmt.Println(converters.Close())
	// Output:
	// started
	// converting a
	// converting b
	// closed
	// <nil>
}

func ExampleRerun() {
	Sold := client.Type[int]("sold")
	sums := worker.New[int]()
	worker.On(sums, Sold, func(_ context.Context, t *worker.Turn[int], amount int) error {
		t.State += amount
		return nil
	})

	ops, err := worker.Rerun(context.Background(), sums, worker.Recording{Delivery: messages.Delivery{
		State:    messages.JSON("40"),
		Messages: []messages.Message{{Type: "sold", Body: Sold.New(2).Body}},
	}})
	fmt.Println(ops[0].Kind, ops[0].Value, err)
	// Output: set_state 42 <nil>
}

// An older worker keeps the field that it does not know, drops one on purpose, and leaves a message
// that it must not handle.
func ExampleNotForMe() {
	type Payment struct{ Currency string }
	type Order struct {
		N      int
		Coupon client.Dropped `json:",omitzero"`
	}
	Paid := client.Type[Payment]("paid")
	orders := worker.New[Order]()
	worker.On(orders, Paid, func(_ context.Context, t *worker.Turn[Order], payment Payment) error {
		if payment.Currency != "" {
			return worker.NotForMe(errors.New("version 1 knows only francs"))
		}
		t.State.N++
		return nil
	})

	broker := parleytest.Open(parleytest.Services("orders"))
	defer broker.Close()
	broker.Do("orders", func(ops *client.Ops) {
		ops.SetState(map[string]int{"N": 1, "Coupon": 5, "Newer": 7}, client.Group("a"))
	})
	broker.Post("orders", Paid.New(Payment{}), client.ToGroup("a"))
	broker.Post("orders", Paid.New(Payment{Currency: "EUR"}), client.ToGroup("a"))
	broker.Drain(parleytest.Workers{"orders": orders})
	state := parleytest.State[map[string]int](broker, "orders", "a")
	fmt.Println(state, broker.Status("orders").Depth, broker.Failures())
	// Output: map[N:2 Newer:7] 1 []
}
