package messages

import (
	"maps"
	"slices"
	"strings"
)

// The headers of W3C Trace Context.
const (
	HeaderTraceParent = "traceparent"
	HeaderTraceState  = "tracestate"
)

// Trace is a W3C trace context. The zero value is none.
type Trace struct {
	Parent string `json:"traceparent"`
	State  string `json:"tracestate,omitzero"`
}

// Headers returns those that carry the context, or nil if there is none.
func (t Trace) Headers() Headers { return Headers(nil).WithTrace(t) }

// Lookup returns a header whatever its case, which proxies and libraries change.
func (h Headers) Lookup(name string) (value string, found bool) {
	if value, found := h[name]; found {
		return value, true
	}
	// Of several spellings, the same one must win each time.
	var spelling string
	for given := range h {
		if strings.EqualFold(given, name) {
			spelling = max(spelling, given)
		}
	}
	if spelling == "" {
		return "", false
	}
	return h[spelling], true
}

// Trace returns the context that the headers carry.
func (h Headers) Trace() Trace {
	if len(h) == 0 {
		return Trace{}
	}
	parent, _ := h.Lookup(HeaderTraceParent)
	if parent == "" {
		return Trace{}
	}
	state, _ := h.Lookup(HeaderTraceState)
	return Trace{parent, state}
}

// WithTrace returns a copy that carries a context, or the headers themselves if they have one already.
func (h Headers) WithTrace(trace Trace) Headers {
	if trace.Parent == "" || h.Trace().Parent != "" {
		return h
	}
	traced := Headers{HeaderTraceParent: trace.Parent}
	if _, hasState := h.Lookup(HeaderTraceState); trace.State != "" && !hasState {
		traced[HeaderTraceState] = trace.State
	}
	maps.Copy(traced, h)
	return traced
}

// WithoutTrace returns a copy of the other headers, or nil if there are none.
func (h Headers) WithoutTrace() Headers {
	others := maps.Clone(h)
	maps.DeleteFunc(others, func(name, _ string) bool { return isTraceHeader(name) })
	if len(others) == 0 {
		return nil
	}
	return others
}

func isTraceHeader(name string) bool {
	return strings.EqualFold(name, HeaderTraceParent) || strings.EqualFold(name, HeaderTraceState)
}

// checkTraceHeaders is for the operations whose messages the broker makes.
func checkTraceHeaders(o *Op) *Error {
	if len(o.Headers) == 0 {
		return nil
	}
	if others := o.Headers.WithoutTrace(); others != nil {
		return BadRequest.Errorf("op %q takes only the headers %s and %s, not %s", o.Kind,
			HeaderTraceParent, HeaderTraceState, Quote(slices.Min(slices.Collect(maps.Keys(others)))))
	}
	return o.Headers.Validate()
}
