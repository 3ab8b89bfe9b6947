package tracing

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

type span struct {
	started trace.Span
	trace   messages.Trace
}

func (s *span) Trace() messages.Trace { return s.trace }

func (s *span) End(end worker.SpanEnd) {
	if end.Position != 0 {
		s.started.SetAttributes(positionKey.Int64(int64(end.Position)))
	}
	if end.Err != nil {
		s.started.SetAttributes(semconv.ErrorTypeKey.String(errorType(end.Err)))
		// Traces are read as widely as logs, so they too hold no body.
		s.started.SetStatus(codes.Error, messages.Clip(messages.ForLog(end.Err), messages.MaxReasonBytes))
	}
	s.started.End(trace.WithTimestamp(end.At))
}

// errorType is one of a few words, since backends count by it.
func errorType(err error) string {
	if code, refused := errors.AsType[messages.Code](err); refused {
		return string(code)
	}
	switch {
	case errors.Is(err, worker.ErrNotForMe):
		return "not_for_me"
	case errors.Is(err, worker.ErrUnhandled):
		return "unhandled"
	case errors.Is(err, context.DeadlineExceeded):
		return string(messages.Timeout)
	default:
		return semconv.ErrorTypeOther.Value.AsString()
	}
}
