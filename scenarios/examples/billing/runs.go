package main

import (
	"context"
	"errors"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// customersPerTurn keeps a commit small, however many customers there are.
const customersPerTurn = 100

// run is what is left of a month's billing.
type run struct {
	Month string `json:"month"`
	From  string `json:"from"`
}

var continued = client.Type[run]("continue")

// billingRuns tells every subscription when a month has begun.
func billingRuns(reader *client.Reader) *worker.Worker[struct{}] {
	step := func(ctx context.Context, t *worker.Turn[struct{}], left run) error {
		told := 0
		// The states stay undecoded, so that a bad one does not stop the run.
		for customer, err := range client.StatesOf[messages.JSON](reader).List(ctx, client.StartAt(left.From)) {
			if err != nil {
				return err
			}
			if told == customersPerTurn {
				t.Post(t.Service(), continued.New(run{Month: left.Month, From: customer.Group}))
				break
			}
			t.Post("subscriptions", monthDue.New(left.Month), client.ToGroup(customer.Group))
			told++
		}
		return nil
	}
	w := worker.New[struct{}]()
	worker.On(w, continued, step)
	w.OnMessage("month-began", func(ctx context.Context, t *worker.Turn[struct{}]) error {
		tick, scheduled := t.Tick()
		if !scheduled {
			return worker.GiveUp(errors.New("only the schedule begins a month"))
		}
		return step(ctx, t, run{Month: tick.Format("2006-01")})
	})
	return w
}
