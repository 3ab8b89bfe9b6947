package monitoring

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/tracing"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// The run is on the broker main. Its start, its post, its calls, an answer and an error each cross a route.
func TestTheTraceOfADurableRunOverTwoBrokers(t *testing.T) {
	t.Parallel()
	home := process.Serve(t)
	process.Serve(t, "--broker", "eu", "--nats", home.URL())
	conn := home.Connect()
	catalog := messages.Catalog{Services: map[string]messages.Service{
		"orders": {Brokers: []string{"main"}}, "billing": {Brokers: []string{"eu"}},
	}}
	for _, broker := range []string{"main", "eu"} {
		_, err := client.NewAdmin(conn, client.WithBroker(broker)).Apply(t.Context(), messages.Apply{Catalog: catalog})
		must(t, err)
	}
	c := newCollector(t)
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(c.overHTTP()+"/v1/traces"))
	must(t, err)
	provider := sdk.NewTracerProvider(sdk.WithSyncer(exporter))
	traced := tracing.Turns(tracing.WithProvider(provider))

	function := durable.New(placeOrder, durable.Config{})
	t.Cleanup(function.Close)
	serve(t, client.New(conn, "orders"), function, traced)
	serve(t, client.New(conn, "billing", client.WithBroker("eu")), worker.HandlerFunc(bill), traced)

	const orders = durable.Service[string, string]("orders")
	ctx, checkout := provider.Tracer("shop").Start(t.Context(), "POST /checkout")
	shop := client.New(conn, "shop", client.WithBroker("eu"))
	must(t, orders.Signal(ctx, shop, "o1", tracing.Carry(ctx, orders.StartMessage("tea"))))
	checkout.End()

	want := []string{
		"POST /checkout",
		"  process orders: start, attempt 1",
		"    process orders: parley/timer, attempt 1",
		"      process orders: parley/timer, attempt 1",
		"        step charge",
		"          process billing: charge, attempt 1",
		"            process orders: receipt, attempt 1",
		"              process billing: parley/end, attempt 1",
		"              step cool off",
		"                process orders: parley/timer, attempt 1",
		"                  step tip",
		"                    process billing: tip, attempt 1",
		"                      process orders: parley/error, attempt 1",
		"      step reserve",
		"        process billing: reserved, attempt 1",
		"    step reserve, failed: the shelf is jammed",
	}
	if got := outline(t, c.await(len(want)), span{Span: &traces.Span{}}, ""); !slices.Equal(got, want) {
		t.Errorf("the trace is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func placeOrder(r *durable.Run, _ string) (string, error) {
	err := durable.Do(r, "reserve", func(_ context.Context, attempt *durable.Attempt) error {
		if attempt.Number == 1 {
			return errors.New("the shelf is jammed")
		}
		attempt.Post("billing", client.Text("reserved", ""))
		return nil
	}, durable.Backoff(time.Millisecond, time.Millisecond))
	if err != nil {
		return "", err
	}
	const receipt = client.Type[string]("receipt")
	if err := durable.Call(r, "charge", "billing", client.Text("charge", ""), receipt).Wait(); err != nil {
		return "", err
	}
	if err := durable.Sleep(r, "cool off", time.Millisecond).Wait(); err != nil {
		return "", err
	}
	return durable.Call(r, "tip", "billing", client.Text("tip", ""), receipt).Get()
}

func bill(_ context.Context, tx *worker.Tx) error {
	for message := range tx.Messages() {
		switch message.Type {
		case "charge":
			tx.On(message.Handle).Send(client.Text("receipt", "paid"))
		case "tip":
			tx.On(message.Handle).Fail(1, "no tips")
		}
	}
	return nil
}

// serve runs a worker until the end of the test.
func serve(t *testing.T, c *client.Client, handler worker.Handler, options ...worker.Option) {
	ctx := t.Context()
	done := make(chan error)
	go func() { done <- worker.Serve(ctx, c, handler, options...) }()
	t.Cleanup(func() { must(t, <-done) })
}
