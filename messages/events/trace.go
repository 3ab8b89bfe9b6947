package events

import "github.com/parley/parley/messages"

// TraceIn returns what is kept of the trace context in some headers, or nil.
func TraceIn(headers messages.Headers) *Trace {
	given := headers.Trace()
	if given.Parent == "" || len(given.Parent) > messages.MaxTraceParentBytes {
		return nil
	}
	kept := &Trace{Parent: given.Parent}
	if len(given.State) <= messages.MaxTraceStateBytes {
		kept.State = given.State
	}
	return kept
}

// Headers returns those that carry a context, which may be nil.
func (t *Trace) Headers() messages.Headers {
	return messages.Trace{Parent: t.GetParent(), State: t.GetState()}.Headers()
}
