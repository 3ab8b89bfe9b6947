package worker

import (
	"maps"
	"strings"

	"github.com/parley/parley/messages"
)

// The headers of W3C Trace Context.
const (
	traceParent = "traceparent"
	traceState  = "tracestate"
)

// passTrace gives the trace of a received message to those that operations send.
func passTrace(received messages.Headers, ops []messages.Op) {
	parent := header(received, traceParent)
	if parent == "" {
		return
	}
	state := header(received, traceState)
	for i := range ops {
		op := &ops[i]
		if sends := op.Kind == messages.OpSend || op.Kind == messages.OpPost || op.Kind == messages.OpPublish; !sends || header(op.Headers, traceParent) != "" {
			continue
		}
		// A copy, since the handler may share its headers between turns.
		headers := messages.Headers{traceParent: parent}
		if state != "" && header(op.Headers, traceState) == "" {
			headers[traceState] = state
		}
		maps.Copy(headers, op.Headers)
		op.Headers = headers
	}
}

// header ignores case, since publishers that come from HTTP write Traceparent.
func header(headers messages.Headers, name string) string {
	if value, found := headers[name]; found {
		return value
	}
	for other, value := range headers {
		if strings.EqualFold(other, name) {
			return value
		}
	}
	return ""
}
