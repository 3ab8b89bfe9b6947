package tracing_test

import (
	"context"
	"fmt"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/parley/parley/actors/tracing"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

func Example() {
	broker := parleytest.Open(parleytest.Services("orders"))
	defer broker.Close()
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	orders := worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil })

	ctx, checkout := provider.Tracer("shop").Start(context.Background(), "checkout")
	broker.Post("orders", tracing.Carry(ctx, client.Text("order", "nuts")))
	checkout.End()
	traced := tracing.Turns(tracing.WithProvider(provider))
	if _, err := worker.Drain(ctx, broker.Client("orders"), orders, traced); err != nil {
		panic(err)
	}

	turn := recorder.Ended()[1]
	fmt.Println(turn.Name(), turn.Parent().SpanID() == checkout.SpanContext().SpanID())
	// Output: process orders true
}
