package group

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/messages/events"
)

// headersFor returns the headers of a timer, end or error that the broker makes for the lane. They carry the trace
// of its cause, or else that of its dialog.
func (l *lane) headersFor(cause *events.Trace) map[string]string {
	return cmp.Or(cause, l.endpoint.GetTrace()).Headers()
}

// sentEvent tells that an endpoint has sent a message.
func (g *group) sentEvent(from events.EndpointID, message *events.Message) *events.Event {
	event := g.current.Arena().Sent(from, message.Seq)
	if message.Seq == 0 && from == events.InitiatorOf(from.Dialog()) {
		event.GetMessageSent().Trace = events.TraceIn(message.Headers)
	}
	return event
}

func (g *group) applySent(sent *events.MessageSent) {
	l := g.editEndpoint(sent.Endpoint)
	l.sent = sent.Seq + 1
	if sent.Trace == nil {
		return
	}
	g.holdings.Charge(g.account(), -1, l.bytes())
	l.endpoint = proto.CloneOf(l.endpoint)
	l.endpoint.Trace = sent.Trace
	g.holdings.Charge(g.account(), 1, l.bytes())
}

// setTimerTrace also charges the service for its room. The trace may be nil.
func (g *group) setTimerTrace(l *lane, trace *events.Trace) {
	if trace == l.timerTrace {
		return
	}
	g.holdings.Charge(g.account(), -1, l.bytes())
	l.timerTrace = trace
	g.holdings.Charge(g.account(), 1, l.bytes())
}
