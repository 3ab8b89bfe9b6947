package demo

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages/client"
)

const (
	demoReturns = durable.Service[demoReceipt, string]("returns")
	demoParcel  = client.Type[string]("parcel")
)

// demoReturn is a durable function, so that the console has a run to show.
func demoReturn(run *durable.Run, refund demoReceipt) (string, error) {
	durable.Undo(run, "void label", func(context.Context, *durable.Attempt) error { return nil })
	_, err := durable.Step(run, "print label", printDemoLabel, durable.Backoff(time.Second, time.Minute))
	if err != nil {
		return "", err
	}
	if err := durable.Sleep(run, "pickup", 5*time.Second).Wait(); err != nil {
		return "", err
	}
	if err := durable.Receive(run, demoParcel).Wait(); err != nil {
		return "", err
	}
	err = durable.Do(run, "refund", func(ctx context.Context, _ *durable.Attempt) error {
		return demoWait(ctx, time.Second)
	}, durable.Input(refund.Cents))
	return "refunded", err
}

func printDemoLabel(ctx context.Context, attempt *durable.Attempt) (string, error) {
	if err := demoWait(ctx, 500*time.Millisecond); err != nil {
		return "", err
	}
	if attempt.Number < 3 {
		return "", errors.New("the carrier did not answer")
	}
	return "label-1042", nil
}

// startDemoReturns leaves return-2 waiting for its parcel.
func startDemoReturns(ctx context.Context, shop *client.Client) error {
	refund := demoReturns.StartMessage(demoReceipt{Cents: demoPrices["teapot"]})
	_, err := shop.Do(ctx, func(ops *client.Ops) {
		ops.Post(string(demoReturns), refund, client.ToGroup("return-1"))
		ops.Post(string(demoReturns), demoParcel.New("intact"), client.ToGroup("return-1"))
		ops.Post(string(demoReturns), refund, client.ToGroup("return-2"))
	})
	return err
}
