package durable

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/internal/orders"
	"github.com/parley/parley/scenarios/parleytest"
)

const twoDays = 48 * time.Hour

func startOrders(broker *parleytest.Broker, from, before int) {
	broker.Do("shop", func(ops *client.Ops) {
		for number := from; number < before; number++ {
			name, f := orderAt(number)
			ops.Post("orders", orders.Service.StartMessage(f.order), client.ToGroup(name))
		}
	})
}

func signalOrders(ops *client.Ops, from, before int) {
	for number := from; number < before; number++ {
		if name, f := orderAt(number); f.signal.Type != "" {
			ops.Post("orders", f.signal, client.ToGroup(name))
		}
	}
}

func TestAnOrderThatNobodyApprovesIsGivenBack(t *testing.T) {
	t.Parallel()
	g := newGateway()
	shop := orders.Shop{Backend: g.direct(), Patience: twoDays}
	function := telling(durable.New(shop.Order, durable.Config{}))

	broker := parleytest.Start(t, parleytest.Services("orders"))
	broker.ForgetAfterEveryStep()
	broker.Post("orders", orders.Service.StartMessage(tea), client.ToGroup("o-1"))
	broker.RunFor(48*time.Hour, parleytest.Workers{"orders": function})
	state := parleytest.State[runs.State](broker, "orders", "o-1")

	steps := g.stepsWithEffect("o-1")
	want := []string{"reserve", "charge", "confirm", "refund", "release"}
	if state.Status != runs.Failed || !state.EndedAt.Equal(broker.Now()) || !slices.Equal(steps, want) {
		t.Errorf("it is %+v after %q", state, steps)
	}
}

func TestAParcelIsRecalledIfItsOrderIsCancelledBeforeTheCarrierAnswers(t *testing.T) {
	t.Parallel()
	g := newGateway()
	silentCarrier := backend(func(_ context.Context, r request) (response, error) {
		answer := g.answer(r)
		answer.Lost = r.Step == "ship"
		return answer, nil
	})
	workers := parleytest.Workers{"orders": telling(function("1", silentCarrier, twoDays))}
	broker := parleytest.Start(t, parleytest.Services("orders"))
	broker.Post("orders", orders.Service.StartMessage(tea), client.ToGroup("o-1"))
	broker.Post("orders", approve, client.ToGroup("o-1"))
	broker.RunFor(time.Minute, workers)
	broker.Post("orders", client.Content{Type: runs.TypeCancel}, client.ToGroup("o-1"))
	broker.Drain(workers)

	state := parleytest.State[runs.State](broker, "orders", "o-1")
	want := []string{"reserve", "charge", "confirm", "ship", "recall", "refund", "release"}
	if steps := g.stepsWithEffect("o-1"); state.Status != runs.Cancelled || !slices.Equal(steps, want) {
		t.Errorf("it is %+v after %q", state, steps)
	}
}

// Version 1 opens some orders. Then each turn goes to a version drawn at random, so a run changes hands at any point.
func TestTwoVersionsRunTogether(t *testing.T) {
	t.Parallel()
	count := size(70, 2100)
	broker := parleytest.Start(t, parleytest.Services("orders"))
	g := newGateway()
	versions := []*durable.Function{function("1", g.direct(), twoDays), function("2", g.direct(), twoDays)}
	defer versions[0].Close()
	defer versions[1].Close()
	startOrders(broker, 0, len(fates))
	broker.Drain(parleytest.Workers{"orders": telling(versions[0])})

	report, err := versions[1].Check(t.Context(), broker.Reader("orders"))
	must(t, err)
	const want = `open runs: 5, in conflict: 0
new: the step "screen" would run, in "approved-0", "cancelled-3", "ignored-2" and 2 more
removed: the step "confirm" is not reached, in "approved-0", "cancelled-3", "ignored-2" and 2 more
`
	if report.String() != want {
		t.Errorf("the check says\n%s", report)
	}

	random := rand.New(rand.NewPCG(*seed, 2))
	both := parleytest.Workers{"orders": telling(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		return versions[random.IntN(2)].Handle(ctx, tx)
	}))}
	g.losesOneIn = 10
	startOrders(broker, len(fates), count)
	broker.RunFor(time.Minute, both)
	broker.Do("shop", func(ops *client.Ops) { signalOrders(ops, 0, count) })
	broker.RunFor(10*time.Hour, both)
	for number := range count {
		if _, f := orderAt(number); f.name != "ignored" {
			audit(t, broker.Reader("orders"), g, number)
		}
	}
	broker.RunFor(twoDays-9*time.Hour, both)
	for number := range count {
		if _, f := orderAt(number); f.name == "ignored" {
			audit(t, broker.Reader("orders"), g, number)
		}
	}
	if status := broker.Status("orders"); status.Parked+status.Depth+status.DeadLetters > 0 {
		t.Errorf("the service is left with %+v", status)
	}
	if failures := broker.Failures(); len(failures) > 0 {
		t.Errorf("turns have failed: %v", failures)
	}
}
