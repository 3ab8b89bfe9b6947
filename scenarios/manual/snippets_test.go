package manual

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// The tests here run the Go code that pages quote, where no package's own example does.

type (
	Order struct {
		SKU   string
		Count int
		Paid  bool
	}
	Receipt struct{ Total int }
)

var (
	Charged   = client.Type[Receipt]("charged")
	Confirmed = client.Type[Receipt]("confirmed")
	Sold      = client.Key[int]{Name: "sold", TTL: time.Hour}
)

var (
	Ordered = client.Type[Order]("order")
	Stock   = client.Key[int]{Name: "stock/", TTL: 24 * time.Hour, Global: true}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectKey(t *testing.T, key client.Key[int], store client.Store, want int) {
	t.Helper()
	if got, _, err := key.TryGetValue(t.Context(), store); got != want || err != nil {
		t.Errorf("%s is %d, %v; want %d", key.Name, got, err, want)
	}
}

func TestTheWorker(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("shop", "orders"))
	broker.Do("orders", func(ops *client.Ops) { ops.SetState(Order{Count: 2}, client.Group("o")) })
	broker.Do("shop", func(ops *client.Ops) { ops.Begin("orders", client.ToGroup("o")).Send(Charged.New(Receipt{7})) })
	ctx, stop := context.WithCancel(t.Context())
	nc := broker.Connect()
	answers := make(chan []messages.Delivery, 1)
	go func() {
		defer stop()
		answer, _ := broker.Client("shop").Receive(ctx, messages.Receive{Wait: messages.MaxWait})
		answers <- answer
	}()

	orders := worker.New[Order]() // Order is the group's state
	worker.On(orders, Charged, func(ctx context.Context, t *worker.Turn[Order], r Receipt) error {
		t.State.Paid = true
		if _, err := Stock.Increment(ctx, t, -t.State.Count); err != nil {
			return err // nothing above has happened; the message comes again
		}
		t.Origin().Send(Confirmed.New(r)).End()
		return nil // one commit
	})
	err := orders.Serve(ctx, client.New(nc, "orders"))

	check(t, err)
	answer := <-answers
	confirmed := len(answer) == 1 && answer[0].Messages[0].Type == string(Confirmed)
	if !confirmed || !parleytest.State[Order](broker, "orders", "o").Paid {
		t.Errorf("the shop got %+v", answer)
	}
	expectKey(t, Stock, broker.Client("shop"), -2)
}

type (
	Waiter struct{ Name, Handle string }
	Holds  struct{ Waiting []Waiter }
)

func (h *Holds) Remove(name string) Waiter {
	at := slices.IndexFunc(h.Waiting, func(w Waiter) bool { return w.Name == name })
	waiter := h.Waiting[at]
	h.Waiting = slices.Delete(h.Waiting, at, at+1)
	return waiter
}

func TestAnsweringLater(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("catalog.yaml", []byte("services: {holds: {}, desk: {}}"), 0o600))
	Hold := client.Type[string]("hold")
	holds := worker.New[Holds]()

	worker.On(holds, Hold, func(_ context.Context, t *worker.Turn[Holds], name string) error {
		t.State.Waiting = append(t.State.Waiting, Waiter{name, t.Message.Handle})
		t.SetTimer("due/"+name, time.Hour)
		return nil
	})
	holds.OnTimerPrefix("due/", func(_ context.Context, t *worker.Turn[Holds], name string) error {
		if caller, found := t.FindHandle(t.State.Remove(name).Handle); found {
			caller.Send(client.Content{Type: "due"}).End()
		}
		return nil
	})

	broker := parleytest.Start(t, parleytest.CatalogFile(t, "catalog.yaml"))
	broker.Do("desk", func(ops *client.Ops) {
		ops.Begin("holds", client.ToGroup("emma")).Send(Hold.New("ann"))
		ops.Begin("holds", client.ToGroup("emma")).Send(Hold.New("bob")).End()
	})
	broker.Drain(parleytest.Workers{"holds": holds})
	broker.Advance(time.Hour)
	broker.Drain(parleytest.Workers{"holds": holds})
	if failed := broker.Failures(); failed != nil {
		t.Fatal(failed)
	}
	if got := broker.Receive("desk"); len(got) != 2 || got[0].Type != "due" {
		t.Errorf("the desk got %+v", got)
	}
}

func billing() worker.Handler {
	counting := worker.New[struct{}]()
	counting.OnOther(func(_ context.Context, t *worker.Turn[struct{}]) error {
		Sold.Stage(&t.Ops, messages.Increment, 1)
		return nil
	})
	return counting
}

func TestAFailureAsATest(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("billing"))
	broker.Post("billing", client.Content{})
	broker.Drain(parleytest.Workers{"billing": billing()})
	expectKey(t, Sold, broker.Client("billing"), 1)
	line, err := messages.Encode(broker.Turns("billing")[0])
	check(t, err)
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("testdata", 0o700))
	check(t, os.WriteFile("testdata/case.jsonl", line, 0o600))

	turns, err := worker.ReadCase("testdata/case.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for _, turn := range turns {
		got := turn.Rerun(t.Context(), billing())
		if got.Err != nil || turn.Outcome == worker.Committed && got.Differences != nil {
			t.Errorf("position %d: %v %q", turn.Position, got.Err, got.Differences)
		}
	}
	if len(turns) != 1 {
		t.Errorf("the case has %d turns", len(turns))
	}
}

func TestTheTestKit(t *testing.T) {
	SignedUp := client.Type[string]("signed-up")
	trials := worker.New[struct{}]()
	worker.On(trials, SignedUp, func(_ context.Context, t *worker.Turn[struct{}], _ string) error {
		t.Post("mail", client.Text("reminder", ""), client.Delay(30*24*time.Hour))
		return nil
	})

	broker := parleytest.Start(t, parleytest.Services("trials", "mail"))
	broker.Post("trials", SignedUp.New("gold"), client.ToGroup("customer-7"))
	broker.Drain(parleytest.Workers{"trials": trials}) // until no worker has anything to do
	broker.Restart()
	broker.Advance(30 * 24 * time.Hour) // timers, lifetimes, retry delays and TTLs
	broker.Drain(parleytest.Workers{"trials": trials})
	reminders := broker.Receive("mail")

	if len(reminders) != 1 {
		t.Errorf("got %+v", reminders)
	}
}

func TestTheClient(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("shop", "orders"))
	ctx := t.Context()
	nc := broker.Connect()
	order := Order{SKU: "tea", Count: 3}

	shop := client.New(nc, "shop")
	_, err := shop.Do(ctx, func(ops *client.Ops) {
		Stock.At(order.SKU).Stage(ops, messages.Increment, -order.Count)
		ops.Begin("orders", client.Lifetime(time.Hour)).Send(Ordered.New(order))
	})

	check(t, err)
	expectKey(t, Stock.At("tea"), shop, -3)

	paid := client.Key[bool]{Name: "order/", TTL: time.Hour}
	added, err := paid.At("1044").TryAdd(ctx, client.New(nc, "billing"), true)

	check(t, err)
	if !added || broker.Status("orders").Depth != 1 {
		t.Errorf("added: %t; orders: %+v", added, broker.Status("orders"))
	}
}

func TestASenderGivesTheHeaderOfALimit(t *testing.T) {
	catalog := parleytest.Services("shop", "payments")
	limit := messages.DeliveryLimit{Concurrent: 1, PerHeader: "merchant"}
	catalog.Services["payments"] = messages.Service{Limits: []messages.DeliveryLimit{limit}}
	broker := parleytest.Start(t, catalog)
	order := Order{SKU: "a"}
	broker.Do("shop", func(ops *client.Ops) {
		for _, merchant := range []string{"first", "first", "second"} {
			ops.Post("payments", Ordered.New(order).WithHeader("merchant", merchant))
		}
	})
	held, err := broker.Client("payments").Receive(t.Context(), messages.Receive{Groups: 3})
	if len(held) != 2 || err != nil {
		t.Errorf("got %d deliveries (%v); want one for each merchant", len(held), err)
	}
}
