package main

import (
	"context"
	"errors"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
)

// gateway charges a card, once for each key. It allows each merchant 5 requests a second, and 2 at once.
type gateway func(ctx context.Context, key string, charge plan) error

var errDeclined = errors.New("the card was declined")

const codeDeclined = 402

var (
	charged  = client.Type[plan]("charge")
	approved = client.Type[int]("approved")
)

// payments knows nothing of the gateway's limits. The catalog has them, so they hold over all its workers.
func payments(charge gateway) *worker.Worker[struct{}] {
	w := worker.New[struct{}]()
	worker.On(w, charged, func(ctx context.Context, t *worker.Turn[struct{}], request plan) error {
		switch err := charge(ctx, t.Message.ID, request); {
		case errors.Is(err, errDeclined):
			t.Sender().Fail(codeDeclined, err.Error())
		case err != nil:
			return err
		default:
			t.Reply(approved.New(request.Cents)).End()
		}
		return nil
	})
	return w
}
