// Saga takes an order through stock and payment, and undoes both unless both succeed in time.
package main

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/examples/internal/launch"
	"github.com/parley/parley/scenarios/examples/internal/shop"
)

// progress is the state of an order's group.
type progress struct{ Awaited int }

type turn = worker.Turn[progress]

var steps = []string{"stock", "payment"}

func orders() *worker.Worker[progress] {
	w := worker.New[progress]()
	worker.On(w, shop.Ordered, begin)
	worker.On(w, shop.Reserved, advance)
	worker.On(w, shop.Charged, advance)
	w.OnError(func(_ context.Context, t *turn, fault messages.DialogError) error {
		return cancel(t, fault.Description)
	})
	w.OnTimer("deadline", func(_ context.Context, t *turn) error { return cancel(t, "timed out") })
	return w
}

// begin opens both dialogs in the order's group, so their answers never run at the same time.
func begin(_ context.Context, t *turn, order shop.Order) error {
	for _, step := range steps {
		t.Begin(step, client.Label(step)).Send(shop.Ordered.New(order))
	}
	t.State.Awaited = len(steps)
	t.SetTimer("deadline", shop.Patience)
	return nil
}

func advance(ctx context.Context, t *turn, _ shop.Done) error {
	t.State.Awaited--
	if t.State.Awaited > 0 {
		return nil
	}
	// The counter moves with this commit or not at all, so the numbers have no gaps.
	number, err := shop.Numbers.Increment(ctx, t, 1)
	if err != nil {
		return err
	}
	for _, step := range steps {
		t.Dialog(step).End()
	}
	answer(t, shop.Outcome{Number: number})
	return nil
}

// cancel compensates: a service whose dialog fails undoes its part.
func cancel(t *turn, reason string) error {
	for _, step := range steps {
		// There is none if the customer gave up before the order was read.
		if dialog, found := t.FindDialog(step); found {
			dialog.Fail(shop.Refusal, reason, client.Discard())
		}
	}
	answer(t, shop.Outcome{Refused: reason})
	return nil
}

func answer(t *turn, outcome shop.Outcome) {
	t.CancelTimer("deadline")
	t.Origin().Send(shop.Answered.New(outcome)).End()
}

func main() {
	launch.Main(func(ctx context.Context, conn *nats.Conn) error { return shop.Serve(ctx, conn, orders()) })
}
