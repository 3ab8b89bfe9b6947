package model

import (
	"cmp"
	"fmt"

	"github.com/parley/parley/messages"
)

// withTrace gives some operations a trace context that no other has.
func (g *game) withTrace(op messages.Op) messages.Op {
	if g.oneIn(2) {
		g.drawn++
		op.Headers = op.Headers.WithTrace(messages.Trace{Parent: fmt.Sprint("trace", g.drawn)})
	}
	return op
}

// traceOf returns the context of a timer or an end.
func (c *commit) traceOf(op messages.Op) string {
	own := op.Headers[messages.HeaderTraceParent]
	if len(c.consumed) == 1 {
		return cmp.Or(own, c.consumed[0].trace)
	}
	return own
}
