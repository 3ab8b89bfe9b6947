package monitoring

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/tracing"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// The shop sends a webhook. Orders is a Go worker, and billing an HTTP handler under parley work.
func TestTheTraceOfAnOrder(t *testing.T) {
	t.Parallel()
	webhooks := filepath.Join(t.TempDir(), "webhooks.yaml")
	must(t, os.WriteFile(webhooks, []byte("shop: {to: orders, type: order, group_pointer: /id}"), 0o600))
	s := process.Serve(t, "--api", "127.0.0.1:0", "--webhooks", webhooks)
	s.Apply(`{"services":{"orders":{},"billing":{"retry_delay":"1ms"}}}`)
	c := newCollector(t)
	endpoint := c.overHTTP()
	exporter, err := otlptracehttp.New(t.Context(), otlptracehttp.WithEndpointURL(endpoint+"/v1/traces"))
	must(t, err)
	otel.SetTracerProvider(sdk.NewTracerProvider(sdk.WithSyncer(exporter)))

	serveOrders(t, client.New(s.Connect(), "orders"))
	serveBilling(t, s, endpoint)
	checkOut(t, s)
	spans := c.await(7)

	want := []string{
		"POST /checkout",
		"  process orders: order, attempt 1",
		"    process billing: charge, attempt 1, failed: the gateway is down",
		"    process billing: charge, attempt 2",
		"      process orders: parley/end, attempt 1",
		"      process orders: receipt, attempt 1",
		"    process orders: parley/timer, attempt 1",
	}
	if diff := cmp.Diff(want, outline(t, spans, span{Span: &traces.Span{}}, "")); diff != "" {
		t.Errorf("the trace differs (-want +got):\n%s", diff)
	}
	checkLeadsToTheJournal(t, s, spans)
}

func serveOrders(t *testing.T, c *client.Client) {
	nothing := func(context.Context, *worker.Turn[struct{}]) error { return nil }
	orders := worker.New[struct{}]()
	orders.OnMessage("order", func(_ context.Context, t *worker.Turn[struct{}]) error {
		t.Begin("billing").Send(client.Text("charge", "7"))
		t.SetTimer("remind", 50*time.Millisecond)
		return nil
	})
	orders.OnMessage("receipt", nothing)
	orders.OnTimer("remind", nothing)
	ctx := t.Context()
	done := make(chan error)
	go func() {
		// The manual quotes this line.
		err := orders.Serve(ctx, c, tracing.Turns())
		done <- err
	}()
	t.Cleanup(func() { must(t, <-done) })
}

func serveBilling(t *testing.T, s *process.Server, endpoint string) {
	url := handlerAt(t, func(given delivery) string {
		if given.Message.Attempt == 1 {
			return `"rollback":{"reason":"the gateway is down"}`
		}
		return fmt.Sprintf(`"ops":[{"op":"send","handle":%q,"type":"receipt"},{"op":"end","handle":%[1]q}]`,
			given.Message.Handle)
	})
	billing := parley(s, []string{endpointIs + endpoint, "OTEL_BSP_SCHEDULE_DELAY=10"}, "work", "billing", "--url", url)
	billing.Stderr = t.Output()
	must(t, billing.Start())
	t.Cleanup(func() { _ = billing.Wait() }) // The end of the test has killed it.
}

func checkOut(t *testing.T, s *process.Server) {
	ctx, checkout := otel.Tracer("shop").Start(t.Context(), "POST /checkout")
	defer checkout.End()
	order := strings.NewReader(`{"id":"o1"}`)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.API()+"/v1/webhook/shop", order)
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(request.Header))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("the webhook got %s", response.Status)
	}
}

func describe(s span) string {
	text := s.Name
	if kind := s.attributes["parley.message.type"]; kind != "" {
		text += fmt.Sprintf(": %s, attempt %s", kind, s.attributes["parley.message.attempt"])
	}
	if s.Status.GetCode() == traces.Status_STATUS_CODE_ERROR {
		text += ", failed: " + s.Status.Message
	}
	return text
}

// outline draws what is under a span. It checks that each turn is in its parent's trace, and links to that parent.
func outline(t *testing.T, all []span, parent span, indent string) (lines []string) {
	children := slices.DeleteFunc(slices.Clone(all), func(s span) bool {
		return !bytes.Equal(s.ParentSpanId, parent.SpanId)
	})
	slices.SortFunc(children, func(a, b span) int { return strings.Compare(describe(a), describe(b)) })
	for _, child := range children {
		if child.Kind == traces.Span_SPAN_KIND_CONSUMER {
			linked := len(child.Links) == 1 && bytes.Equal(child.Links[0].SpanId, parent.SpanId)
			if !linked || !bytes.Equal(child.TraceId, parent.TraceId) {
				t.Errorf("%s, in trace %x, has the links %v; its parent is %s",
					describe(child), child.TraceId, child.Links, parent.traceparent())
			}
		}
		lines = append(lines, indent+describe(child))
		lines = append(lines, outline(t, all, child, indent+"  ")...)
	}
	return lines
}

// checkLeadsToTheJournal holds that parley trace, for the order's dialog, has each turn's position for that
// turn's service.
func checkLeadsToTheJournal(t *testing.T, s *process.Server, spans []span) {
	turns := slices.DeleteFunc(spans, func(s span) bool { return s.Kind != traces.Span_SPAN_KIND_CONSUMER })
	order := turns[slices.IndexFunc(turns, func(s span) bool { return s.attributes["parley.message.type"] == "order" })]
	output, err := parley(s, nil, "trace", "--json", order.attributes["messaging.message.conversation_id"]).Output()
	must(t, err)
	var trace replay.Trace
	must(t, json.Unmarshal(output, &trace))
	told := map[string]bool{}
	for _, step := range trace.Steps {
		told[fmt.Sprint(step.Position, " ", step.Fact.Service)] = true
	}
	for _, turn := range turns {
		if !told[turn.attributes["parley.position"]+" "+turn.attributes["messaging.destination.name"]] {
			t.Errorf("parley trace lacks %s, at position %s; it has %v",
				describe(turn), turn.attributes["parley.position"], told)
		}
	}
}
