package tracing

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// w3c is the one format that the broker carries on, whatever propagator the program has set.
var w3c propagation.TraceContext

// Of returns the context of the span in ctx, or the zero value if there is none.
func Of(ctx context.Context) messages.Trace {
	headers := propagation.MapCarrier{}
	w3c.Inject(ctx, headers)
	return messages.Headers(headers).Trace()
}

// Carry returns content that carries on the span in ctx. Use it outside a turn, as in a web server's
// handler, or for a span of your own within one.
func Carry(ctx context.Context, content client.Content) client.Content {
	content.Headers = content.Headers.WithTrace(Of(ctx))
	return content
}

// senderOf returns the span whose context a message carries. It is not valid if there is none.
func senderOf(message *messages.Message) trace.SpanContext {
	headers := propagation.MapCarrier(message.Headers.Trace().Headers())
	return trace.SpanContextFromContext(w3c.Extract(context.Background(), headers))
}
