// Package tracing reports turns and steps to OpenTelemetry, by its conventions for messaging. It uses
// only the API, so the program chooses the SDK and the exporter. A program that does not import it
// links nothing of OpenTelemetry's for its workers.
//
//	err := orders.Serve(ctx, c, tracing.Turns())
//
// A turn is a consumer's span, named "process" and its service. Its parent is the span that sent
// its first message, or that set its timer, and it has a link to that of each message. The handler's
// context holds it, and the turn's messages, timers and ends carry it on.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// scope names this instrumentation in what is exported.
const scope = "github.com/parley/parley/actors/tracing"

// Option adjusts [Turns].
type Option func(*tracer)

// WithProvider sets where spans go, by default [otel.GetTracerProvider].
func WithProvider(provider trace.TracerProvider) Option {
	return func(t *tracer) { t.provider = provider }
}

// NewTraceFor has the turns of some messages each begin a trace, with only a link to the sender's.
// Use it for a timer that sets itself again, whose trace would never end.
func NewTraceFor(picks func(*messages.Message) bool) Option {
	return func(t *tracer) { t.beginsTrace = picks }
}

// Turns has a worker trace its turns, and the steps of durable functions.
func Turns(options ...Option) worker.Option {
	t := &tracer{provider: otel.GetTracerProvider()}
	for _, option := range options {
		option(t)
	}
	t.spans = t.provider.Tracer(scope, trace.WithSchemaURL(semconv.SchemaURL))
	return worker.WithTracer(t)
}

type tracer struct {
	provider    trace.TracerProvider
	spans       trace.Tracer
	beginsTrace func(*messages.Message) bool
}

func (t *tracer) StartTurn(ctx context.Context, turn worker.TurnStart) (context.Context, worker.Span) {
	received := turn.Delivery.Messages
	var parent trace.SpanContext
	if t.beginsTrace == nil || !t.beginsTrace(&received[0]) {
		parent = senderOf(&received[0])
	}
	// This also hides any span of the worker's own context, under which all turns would make one trace.
	ctx = trace.ContextWithSpanContext(ctx, parent)
	return t.start(ctx, operation+" "+turn.Service, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(turnAttributes(&turn)...), trace.WithLinks(links(received)...))
}

func (t *tracer) StartStep(ctx context.Context, name string, attempt int) (context.Context, worker.Span) {
	return t.start(ctx, "step "+name, trace.WithAttributes(stepNameKey.String(name), stepAttemptKey.Int(attempt)))
}

func (t *tracer) start(
	ctx context.Context, name string, options ...trace.SpanStartOption,
) (context.Context, worker.Span) {
	parent := trace.SpanContextFromContext(ctx)
	ctx, started := t.spans.Start(ctx, name, options...)
	s := &span{started: started}
	// Without an SDK a span only repeats its parent, and each message had better pass on its own context.
	if !started.SpanContext().Equal(parent) {
		s.trace = Of(ctx)
	}
	return ctx, s
}

func links(received []messages.Message) (senders []trace.Link) {
	for i := range received {
		if sender := senderOf(&received[i]); sender.IsValid() {
			senders = append(senders, trace.Link{SpanContext: sender, Attributes: messageAttributes(&received[i])})
		}
	}
	return senders
}
