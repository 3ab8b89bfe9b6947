package group

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// noSeq is the seq of a message that the peer did not send.
const noSeq = -1

// Ending is how an endpoint is ended.
type Ending struct {
	How events.Closing
	// Fault is what the peer is told, in place of a plain end.
	Fault *messages.DialogError
	// Cause and Reason are for its unread messages. Without a cause they are discarded.
	Cause  messages.DeadCause
	Reason string
	// Trace is that of what causes it, if any.
	Trace *events.Trace
}

// Close ends an endpoint on the broker's own decision.
type Close struct {
	Endpoint events.EndpointID
	Ending
}

func (c *Close) run(g *group) { g.end(c.Endpoint, c.Ending) }

// End ends an endpoint at its service's request.
type End struct {
	Endpoint events.EndpointID
	Op       *messages.Op
	// Consumed is the post that the commit has consumed from it, if any.
	Consumed *content.Message
	Trace    *events.Trace
}

func (e *End) run(g *group) {
	endpoint := g.endpoint(e.Endpoint).endpoint
	ending := Ending{Fault: e.Op.Error, Cause: messages.DeadUnread, Reason: "its dialog was ended before it was read"}
	ending.Trace = e.Trace
	switch {
	case e.Op.Cleanup:
		ending.How = events.Closing_CLOSING_CLEANED_UP
	case e.Op.Error != nil:
		ending.How = events.Closing_CLOSING_ENDED_WITH_ERROR
		if endpoint.OneWay {
			ending.Cause = messages.DeadRejected
			ending.Reason = messages.RejectedReason(e.Op.Error)
		}
	}
	if e.Op.Discard {
		ending.Cause = ""
	}
	g.end(e.Endpoint, ending)
	if e.Consumed != nil && ending.Cause == messages.DeadRejected {
		g.dead.Bury(g.deathAt(endpoint, ending.Cause, ending.Reason), g.holdings.Load(e.Consumed), e.Consumed.Failure)
	}
}

// end removes an endpoint, and emits a notice for its peer.
func (g *group) end(id events.EndpointID, ending Ending) {
	l := g.endpoint(id)
	endpoint := l.endpoint
	var death *events.Death
	if ending.Cause != "" && (l.inbox.Len() > 0 || l.delayed != nil) {
		death = g.deathAt(endpoint, ending.Cause, ending.Reason)
	}
	if !endpoint.OneWay && ending.How != events.Closing_CLOSING_CLEANED_UP {
		g.emitNotice(l, ending.notice(l))
	}
	g.emit(g.current.Arena().Closed(id, ending.How))
	g.dead.Dispose(id, death)
}

// notice returns what the peer of a lane is told.
func (e *Ending) notice(l *lane) Transmission {
	notice := Transmission{To: l.endpoint.Side().Peer(), Seq: l.sent, Trace: e.Trace}
	if e.Fault != nil {
		notice.Body = errorBody(e.Fault)
		if e.Fault.Code < 0 {
			notice.Seq = noSeq
		}
	}
	return notice
}

// deathAt describes the death of messages that had reached an endpoint.
func (g *group) deathAt(endpoint *events.Endpoint, cause messages.DeadCause, reason string) *events.Death {
	return &events.Death{
		Service: g.name.Owner, Group: g.name.Name, From: endpoint.Peer, Dialog: endpoint.Side().Dialog(),
		Contract: endpoint.Contract, Cause: string(cause), Reason: messages.Clip(reason, messages.MaxReasonBytes),
		At: g.current.Time, Endpoint: endpoint.Id, Remote: endpoint.Remote,
	}
}

// halt tells an endpoint that its peer has ended or, with the body of an error, that its dialog has
// failed. An endpoint that has had an error is told nothing more.
func (g *group) halt(id events.EndpointID, fault []byte, seq int64, trace *events.Trace) {
	if g.endpoint(id).status == events.EndpointStatus_ENDPOINT_ERROR {
		return
	}
	halted := &events.EndpointHalted{
		Endpoint: uint64(id), Status: events.EndpointStatus_ENDPOINT_PEER_ENDED, At: g.current.Time,
	}
	message := g.brokerMessage(messages.TypeEnd)
	message.Seq = seq
	message.Headers = g.endpoint(id).headersFor(trace)
	if fault != nil {
		halted.Status = events.EndpointStatus_ENDPOINT_ERROR
		message.Type = messages.TypeError
		message.Form = events.BodyForm_BODY_JSON
	}
	halted.GoneAt = g.goneAt(g.endpoint(id), halted)
	g.emitHalted(halted)
	g.queue(Lane{Endpoint: id}, message, fault)
}

func (g *group) emitHalted(halted *events.EndpointHalted) {
	g.emit(&events.Event{Fact: &events.Event_EndpointHalted{EndpointHalted: halted}})
}

// brokerMessage returns a new message that no service has sent.
func (g *group) brokerMessage(messageType string) *events.Message {
	return &events.Message{
		Id: g.current.NextMessage(), Origin: g.current.Origin, Seq: noSeq, Type: messageType, SentAt: g.current.Time,
	}
}

// failDialog emits an error for both sides of a dialog, the initiator first.
func (g *group) failDialog(id events.EndpointID, fault *messages.DialogError, trace *events.Trace) {
	body := errorBody(fault)
	initiator := events.InitiatorOf(id.Dialog())
	for _, endpoint := range [...]events.EndpointID{initiator, initiator.Peer()} {
		g.emitNotice(g.endpoint(id), Transmission{To: endpoint, Body: body, Seq: noSeq, Trace: trace})
	}
}

func errorBody(fault *messages.DialogError) []byte {
	body, err := messages.Encode(fault)
	if err != nil {
		panic(err)
	}
	return body
}

// AnswerCall consumes what answers a call, and ends the caller's side. That is the first message from
// the service, even if an error has gone ahead of it, or else the message at the head.
type AnswerCall struct {
	Endpoint *events.Endpoint
	Answer   *content.Loaded
}

func (a *AnswerCall) run(g *group) {
	ref, answer := g.head()
	l := g.endpoint(ref.Endpoint)
	for m := range g.holdings.Messages(&l.inbox) {
		if m.FromApplication() {
			answer = m
			break
		}
	}
	a.Endpoint = l.endpoint
	a.Answer = g.holdings.Load(answer)
	g.emit(g.current.Arena().Consumed(ref.Endpoint, "", answer.Id))
	g.end(ref.Endpoint, Ending{
		Cause: messages.DeadUnread, Reason: "the call had been answered", Trace: events.TraceIn(answer.Headers),
	})
}
