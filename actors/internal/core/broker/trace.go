package broker

import (
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// traceOf returns the trace context of a timer or an end: its own, or else that of the message which
// the commit answers. Of several messages, only the caller knows which that is.
func (c *commit) traceOf(op *messages.Op) *events.Trace {
	own := events.TraceIn(op.Headers)
	if own == nil && len(c.consumed) == 1 {
		return events.TraceIn(c.consumed[0].Headers)
	}
	return own
}
