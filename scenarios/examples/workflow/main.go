// Workflow is the saga example as a protoactor actor, one for each order. It takes its steps one
// after the other: stock, then payment.
package main

import (
	"context"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/workflow"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/examples/internal/launch"
	"github.com/parley/parley/scenarios/examples/internal/shop"
)

// progress is all that is durable: the actor may be made anew between any two messages.
type progress struct {
	Order shop.Order
	Begun []string
}

type order struct{ *workflow.Turn[progress] }

func (o order) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case shop.Order:
		o.State.Order = message
		o.SetTimer("deadline", shop.Patience)
		o.ask("stock")
	case shop.Done:
		if o.Message.Label == "stock" {
			o.ask("payment")
		} else {
			o.confirm()
		}
	case workflow.Failed:
		o.cancel(message.Description)
	case workflow.Timer:
		o.cancel("timed out")
	}
}

func (o order) ask(service string) {
	o.Begin(service, client.Label(service)).Send(shop.Ordered.New(o.State.Order))
	o.State.Begun = append(o.State.Begun, service)
}

func (o order) confirm() {
	number, err := shop.Numbers.Increment(o.Context(), o, 1)
	o.Abort(err)
	for _, service := range o.State.Begun {
		o.Dialog(service).End()
	}
	o.answer(shop.Outcome{Number: number})
}

// cancel compensates: a service whose dialog fails undoes its part.
func (o order) cancel(reason string) {
	for _, service := range o.State.Begun {
		o.Dialog(service).Fail(shop.Refusal, reason, client.Discard())
	}
	o.answer(shop.Outcome{Refused: reason})
}

func (o order) answer(outcome shop.Outcome) {
	o.CancelTimer("deadline")
	o.Origin().Send(shop.Answered.New(outcome)).End()
}

func orders() *workflow.Workflow[progress] {
	w := workflow.New(workflow.Config[progress]{
		System:   actor.NewActorSystem(),
		Producer: func(turn *workflow.Turn[progress]) actor.Actor { return order{turn} },
	})
	workflow.Accept(w, shop.Ordered)
	workflow.Accept(w, shop.Reserved, shop.Charged)
	w.AcceptErrors()
	w.AcceptTimers("deadline")
	return w
}

func main() {
	launch.Main(func(ctx context.Context, conn *nats.Conn) error { return shop.Serve(ctx, conn, orders()) })
}
