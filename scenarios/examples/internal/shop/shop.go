// Package shop is what the saga and workflow examples share: the messages, and the stock and
// payment services that an order talks to.
package shop

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Order is what a customer asks for.
type Order struct {
	SKU   string `json:"sku"`
	Count int    `json:"count"`
	Cents int    `json:"cents"`
}

// Done tells that a service has done its part.
type Done struct{}

// Outcome answers an order: with its number, or with why it has none.
type Outcome struct {
	Number  int    `json:"number,omitzero"`
	Refused string `json:"refused,omitzero"`
}

// The types of message.
const (
	Ordered  = client.Type[Order]("order")
	Reserved = client.Type[Done]("reserved")
	Charged  = client.Type[Done]("charged")
	Answered = client.Type[Outcome]("outcome")
)

const (
	// Patience is how long an order waits for stock and payment.
	Patience = 5 * time.Minute
	// Refusal is the code with which a service ends a dialog that it cannot see through.
	Refusal = 1

	month      = 30 * 24 * time.Hour
	limitCents = 100_000
)

// Keys of shared state.
var (
	Shelf   = client.Key[int]{Name: "shelf/", TTL: month, Global: true}
	Takings = client.Key[int]{Name: "takings", TTL: month, Global: true}
	Numbers = client.Key[int]{Name: "order-number", TTL: month, Global: true}
)

// Stock takes goods off the shelf, and puts them back if the order's dialog fails. Each dialog has
// a group of its own, whose state is what there is to undo.
func Stock() *worker.Worker[Order] {
	w := worker.New[Order]()
	worker.On(w, Ordered, func(ctx context.Context, t *worker.Turn[Order], order Order) error {
		if order.Count < 0 {
			t.Sender().Fail(Refusal, "negative count")
			return nil
		}
		shelf := Shelf.At(order.SKU)
		shelf.Min = new(int64(0))
		switch _, err := shelf.Increment(ctx, t, -order.Count); {
		case errors.Is(err, messages.StateFailed):
			t.Sender().Fail(Refusal, "out of stock")
		case err != nil:
			return err
		default:
			t.State = order
			t.Reply(Reserved.New(Done{}))
		}
		return nil
	})
	w.OnError(func(_ context.Context, t *worker.Turn[Order], _ messages.DialogError) error {
		// An error overtakes unread messages, so there may be nothing to undo.
		if t.State.Count > 0 {
			Shelf.At(t.State.SKU).Stage(&t.Ops, messages.Increment, t.State.Count)
		}
		return nil
	})
	return w
}

// Payment takes the money, and gives it back if the order's dialog fails.
func Payment() *worker.Worker[Order] {
	w := worker.New[Order]()
	worker.On(w, Ordered, func(_ context.Context, t *worker.Turn[Order], order Order) error {
		if order.Cents < 0 {
			t.Sender().Fail(Refusal, "negative price")
			return nil
		}
		if order.Cents > limitCents {
			t.Sender().Fail(Refusal, "card declined")
			return nil
		}
		Takings.Stage(&t.Ops, messages.Increment, order.Cents)
		t.State = order
		t.Reply(Charged.New(Done{}))
		return nil
	})
	w.OnError(func(_ context.Context, t *worker.Turn[Order], _ messages.DialogError) error {
		Takings.Stage(&t.Ops, messages.Increment, -t.State.Cents)
		return nil
	})
	return w
}
