package worker

import (
	"context"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Tracer makes spans for turns and their steps. Package tracing has one for OpenTelemetry. Many
// readers call it at once.
type Tracer interface {
	// StartTurn is called once for a delivery, however often the handler has to be run on it.
	StartTurn(ctx context.Context, turn TurnStart) (context.Context, Span)
	// StartStep gets a context that derives from that of the turn.
	StartStep(ctx context.Context, name string, attempt int) (context.Context, Span)
}

// TurnStart tells which turn is about to run.
type TurnStart struct {
	Broker, Service string
	Delivery        messages.Delivery
}

// Span is a turn or a step that is being traced.
type Span interface {
	// Trace returns the context that its messages carry on. With none, they carry that of the
	// message in hand.
	Trace() messages.Trace
	// End is called when the turn is over.
	End(SpanEnd)
}

// SpanEnd is how a turn or a step has ended.
type SpanEnd struct {
	At time.Time
	// Position is that of the turn's commit or failed attempt in the journal, or 0 if it has left neither.
	Position uint64
	// Err may quote a body; see [messages.ForLog].
	Err error
}

// WithTracer has each turn traced.
func WithTracer(tracer Tracer) Option { return func(s *settings) { s.tracer = tracer } }

// Trace returns the context that the turn's messages, timers and ends carry on: that of its span if
// it is traced, or else that of the message in hand.
func (tx *Tx) Trace() messages.Trace { return tx.traceAfter(max(0, tx.taken-1)) }

func (tx *Tx) traceAfter(message int) messages.Trace {
	if own := tx.env.spans.trace; own.Parent != "" {
		return own
	}
	return tx.Delivery.Messages[message].Headers.Trace()
}

// StartStep begins a span within the turn, if that is traced. The operations that are added until done
// is called carry its context on. Attempt counts from 1. Call both on the turn's goroutine.
func (tx *Tx) StartStep(ctx context.Context, name string, attempt int) (_ context.Context, done func(error)) {
	spans := &tx.env.spans
	if spans.tracer == nil {
		return ctx, func(error) {}
	}
	ctx, span := spans.tracer.StartStep(ctx, name, attempt)
	begun := &stepSpan{span: span}
	spans.steps = append(spans.steps, begun)
	before := len(tx.ops())
	return ctx, func(err error) {
		begun.end = SpanEnd{At: time.Now(), Err: err}
		ops := tx.ops()
		passTrace(span.Trace(), ops[min(before, len(ops)):], true)
	}
}

// passTraceOn gives the operations that a message has led to their context.
func (tx *Tx) passTraceOn(message int) {
	ops := tx.ops()
	// The broker itself gives timers and ends the context of a turn's only message.
	brokerKnows := len(tx.Delivery.Messages) == 1 && tx.env.spans.trace.Parent == ""
	passTrace(tx.traceAfter(message), ops[tx.traced:], !brokerKnows)
	tx.traced = len(ops)
}

// passTrace gives a context to the operations that lead to a message and have none.
func passTrace(trace messages.Trace, ops []messages.Op, toTimersAndEnds bool) {
	if trace.Parent == "" {
		return
	}
	for i := range ops {
		op := &ops[i]
		sends := op.Kind == messages.OpSend || op.Kind == messages.OpPost || op.Kind == messages.OpPublish
		notifies := op.Kind == messages.OpTimer && !op.Cancel || op.Kind == messages.OpEnd && !op.Cleanup
		if sends || notifies && toTimersAndEnds {
			op.Headers = op.Headers.WithTrace(trace)
		}
	}
}

// spans are those of a reader's turn. Without a tracer there are none.
type spans struct {
	tracer Tracer
	turn   Span
	trace  messages.Trace
	// outcome is that of the handler's latest run.
	outcome SpanEnd
	// steps stay open until the turn has its position.
	steps []*stepSpan
}

type stepSpan struct {
	span Span
	end  SpanEnd
}

func (s *spans) start(ctx context.Context, c *client.Client, delivery *messages.Delivery) context.Context {
	if s.tracer == nil {
		return ctx
	}
	start := TurnStart{Broker: string(c.Subjects()), Service: c.Name(), Delivery: *delivery}
	ctx, s.turn = s.tracer.StartTurn(ctx, start)
	s.trace = s.turn.Trace()
	return ctx
}

func (s *spans) end() {
	if s.tracer == nil {
		return
	}
	s.outcome.At = time.Now()
	for _, step := range s.steps {
		if step.end.At.IsZero() {
			// A panic or an early return has cut it short.
			step.end = s.outcome
		}
		step.end.Position = s.outcome.Position
		step.span.End(step.end)
	}
	s.turn.End(s.outcome)
	*s = spans{tracer: s.tracer}
}
