package tracing_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/parley/parley/actors/tracing"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

type rig struct {
	*parleytest.Broker
	t        *testing.T
	recorder *tracetest.SpanRecorder
	provider *sdk.TracerProvider
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	return &rig{parleytest.Start(t, parleytest.Services("a", "b")), t, recorder, provider}
}

func (r *rig) traced(options ...tracing.Option) worker.Option {
	return tracing.Turns(append(options, tracing.WithProvider(r.provider))...)
}

// post sends a message to the group g of service a, from a span of the same name.
func (r *rig) post(name string) trace.SpanContext {
	ctx, span := r.provider.Tracer("test").Start(r.t.Context(), name)
	span.End()
	r.Post("a", tracing.Carry(ctx, client.Text(name, "body")), client.ToGroup("g"))
	return span.SpanContext()
}

func valueOf(span sdk.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return value.String()
}

// want compares the spans, in the order of their ends. Each is its name, parent, links, position and error.
func (r *rig) want(lines ...string) {
	r.t.Helper()
	spans := r.recorder.Ended()
	indexOf := func(other trace.SpanContext) int {
		return slices.IndexFunc(spans, func(s sdk.ReadOnlySpan) bool {
			return s.SpanContext().Equal(other.WithRemote(false))
		})
	}
	var got []string
	for i, span := range spans {
		line := fmt.Sprint(i, " ", span.Name())
		if span.Parent().IsValid() {
			line += fmt.Sprint(", under ", indexOf(span.Parent()))
		}
		for _, link := range span.Links() {
			line += fmt.Sprint(", link ", indexOf(link.SpanContext))
		}
		if position := valueOf(span, "parley.position"); position != "" {
			line += ", at " + position
		}
		if kind := valueOf(span, "error.type"); kind != "" {
			line += fmt.Sprintf(", %s %s: %s", span.Status().Code, kind, span.Status().Description)
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(lines, got); diff != "" {
		r.t.Errorf("the spans differ (-want +got):\n%s", diff)
	}
}

func handle(do func(ctx context.Context, tx *worker.Tx, m *messages.Message) error) worker.Handler {
	return worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		for m := range tx.Messages() {
			if err := do(ctx, tx, m); err != nil {
				return err
			}
		}
		return nil
	})
}

var consumes = worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil })

func TestWorkersLinkNoneOfItUnlessTheyAsk(t *testing.T) {
	t.Parallel()
	const absent = "go.opentelemetry.io"
	for unwanted, packages := range map[string][]string{
		absent:               {"../worker", "../../messages/client"},
		absent + "/otel/sdk": {"."},
	} {
		out, err := exec.Command("go", append([]string{"list", "-deps"}, packages...)...).CombinedOutput()
		if err != nil || !bytes.Contains(out, []byte("nats.go")) || bytes.Contains(out, []byte(unwanted)) {
			t.Errorf("%v must not link %s: %v\n%s", packages, unwanted, err, out)
		}
	}
}

func TestATurnHasTheAttributesOfTheConventions(t *testing.T) {
	r := newRig(t)
	r.post("order")
	var id string
	var inHandler trace.SpanContext
	r.Drain(parleytest.Workers{"a": handle(func(ctx context.Context, _ *worker.Tx, m *messages.Message) error {
		id = m.ID
		inHandler = trace.SpanContextFromContext(ctx)
		return nil
	})}, r.traced())

	turn := r.recorder.Ended()[1]
	got := map[attribute.Key]string{}
	for _, pair := range turn.Attributes() {
		got[pair.Key] = pair.Value.String()
	}
	want := map[attribute.Key]string{
		"messaging.system.name": "parley", "messaging.operation.name": "process", "messaging.operation.type": "process",
		"messaging.destination.name": "a", "messaging.message.id": id, "messaging.message.conversation_id": "~d1",
		"parley.broker": "main", "parley.group": "g", "parley.message.type": "order",
		"parley.message.attempt": "1", "parley.message.from": "test",
		"parley.position": fmt.Sprint(r.Turns("a")[0].Position),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the attributes differ (-want +got):\n%s", diff)
	}
	if turn.SpanKind() != trace.SpanKindConsumer || !inHandler.Equal(turn.SpanContext()) {
		t.Errorf("the span is a %s's, and the handler had %v", turn.SpanKind(), inHandler)
	}
}

func TestMessagesTimersEndsAndErrorsCarryTheTurnOn(t *testing.T) {
	r := newRig(t)
	a := handle(func(_ context.Context, tx *worker.Tx, m *messages.Message) error {
		if m.Type == "order" {
			tx.Begin("b").Send(client.Text("charge", ""))
		}
		return nil
	})
	b := handle(func(_ context.Context, tx *worker.Tx, m *messages.Message) error {
		switch m.Type {
		case "charge":
			tx.On(m.Handle).SetTimer(time.Hour)
		case messages.TypeTimer:
			tx.On(m.Handle).Fail(1, "no funds")
		}
		return nil
	})
	r.post("order")
	r.RunFor(2*time.Hour, parleytest.Workers{"a": a, "b": b}, r.traced())
	r.want(
		"0 order",
		"1 process a, under 0, link 0, at 3",
		"2 process b, under 1, link 1, at 4",
		"3 process b, under 2, link 2, at 6",
		"4 process a, under 3, link 3, at 7",
	)
	for service, handler := range map[string]worker.Handler{"a": a, "b": b} {
		for _, turn := range r.Turns(service) {
			if differences := turn.Rerun(t.Context(), handler).Differences; differences != nil {
				t.Errorf("a rerun of position %d differs: %q", turn.Position, differences)
			}
		}
	}
}

func TestFailedAttemptsAreSpansThatQuoteNoBody(t *testing.T) {
	r := newRig(t)
	runs := 0
	a := handle(func(_ context.Context, tx *worker.Tx, m *messages.Message) error {
		runs++
		switch {
		case runs == 1:
			return worker.ErrRunAgain
		case m.Attempt == 1:
			return fmt.Errorf("declined: %w", messages.Private(errors.New(*m.Text)))
		case m.Attempt == 2:
			tx.Post("nobody", client.Text("", ""))
		}
		return nil
	})
	r.post("order")
	r.RunFor(time.Minute, parleytest.Workers{"a": a}, r.traced())
	refusal := r.Failures()[1].Err.Error()
	r.want(
		"0 order",
		"1 process a, under 0, link 0, at 3, Error _OTHER: declined: "+messages.Withheld,
		"2 process a, under 0, link 0, at 4, Error unknown_service: "+refusal,
		"3 process a, under 0, link 0, at 5",
	)
	if differences := r.Turns("a")[1].Rerun(t.Context(), a).Differences; differences != nil {
		t.Errorf("a rerun of the refused turn differs: %q", differences)
	}
}

func TestATurnOfSeveralMessagesLinksToEach(t *testing.T) {
	r := newRig(t)
	r.post("one")
	r.Post("a", client.Text("plain", ""), client.ToGroup("g"))
	r.post("two")
	r.Drain(parleytest.Workers{"a": consumes}, r.traced(), worker.MaxMessages(10))
	r.want("0 one", "1 two", "2 process a, under 0, link 0, link 1, at 5")
	if count := valueOf(r.recorder.Ended()[2], "messaging.batch.message_count"); count != "3" {
		t.Errorf("it counts %q messages", count)
	}
}

func TestStepsAreSpansThatTheirOperationsCarryOn(t *testing.T) {
	r := newRig(t)
	a := handle(func(ctx context.Context, tx *worker.Tx, _ *messages.Message) error {
		_, done := tx.StartStep(ctx, "reserve", 1)
		done(errors.New("sold out"))
		_, done = tx.StartStep(ctx, "notify", 1)
		tx.Post("b", client.Text("", "in the step"))
		done(nil)
		tx.Post("b", client.Text("", "after it"))
		tx.StartStep(ctx, "never done", 1)
		return nil
	})
	r.post("order")
	r.Drain(parleytest.Workers{"a": a, "b": consumes}, r.traced())
	r.want(
		"0 order",
		"1 step reserve, under 4, at 3, Error _OTHER: sold out",
		"2 step notify, under 4, at 3",
		"3 step never done, under 4, at 3",
		"4 process a, under 0, link 0, at 3",
		"5 process b, under 2, link 2, at 4",
		"6 process b, under 4, link 4, at 5",
	)
}

func TestATurnBeginsATraceIfItsMessageHasNoneOrIsPicked(t *testing.T) {
	r := newRig(t)
	r.post("tick")
	r.Post("a", client.Text("plain", ""), client.ToGroup("g"))
	r.Post("a", client.Text("garbled", "").WithHeader("traceparent", "00-1"), client.ToGroup("g"))
	ticks := tracing.NewTraceFor(func(m *messages.Message) bool { return m.Type == "tick" })
	ctx, program := r.provider.Tracer("test").Start(t.Context(), "main")
	defer program.End()
	if _, err := worker.Drain(ctx, r.Client("a"), consumes, r.traced(ticks)); err != nil {
		t.Fatal(err)
	}
	r.want("0 tick", "1 process a, link 0, at 5", "2 process a, at 6", "3 process a, at 7")
}

func TestASendersChoiceNotToSampleHolds(t *testing.T) {
	r := newRig(t)
	const unsampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"
	r.Post("a", client.Text("", "").WithHeader("Traceparent", unsampled).WithHeader("Tracestate", "shop=1"))
	r.Drain(parleytest.Workers{"a": handle(func(_ context.Context, tx *worker.Tx, _ *messages.Message) error {
		tx.Post("b", client.Text("", ""))
		return nil
	})}, r.traced())
	r.want()
	got := r.Receive("b")[0].Headers.Trace()
	if got.Parent[:35] != unsampled[:35] || !strings.HasSuffix(got.Parent, "-00") || got.State != "shop=1" {
		t.Errorf("it passed on %+v", got)
	}
}

func TestWithoutAnSDKEachMessagePassesOnItsOwnContext(t *testing.T) {
	r := newRig(t)
	senders := []trace.SpanContext{r.post("one"), r.post("two")}
	r.Drain(parleytest.Workers{"a": handle(func(_ context.Context, tx *worker.Tx, m *messages.Message) error {
		tx.SetTimer(m.Type, time.Minute)
		return nil
	})}, tracing.Turns(tracing.WithProvider(noop.NewTracerProvider())), worker.MaxMessages(10))
	r.Advance(time.Minute)
	firings := r.Receive("a")
	for i, sender := range senders {
		want := tracing.Of(trace.ContextWithSpanContext(t.Context(), sender))
		if got := firings[i].Headers.Trace(); got != want {
			t.Errorf("timer %s has %v; want %v", firings[i].Name, got, want)
		}
	}
}
