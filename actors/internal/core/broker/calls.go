package broker

import (
	"bytes"
	"slices"
	"strings"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// A call is a dialog that the broker begins and reads itself, as the service parley/call. The
// endpoint's label is the reply subject and its handle the call's id, so both outlive a restart.

// HandleCall opens a call. Its reply is the service's first answer.
func (b *Broker) HandleCall(in *Inbound) {
	b.handleInbound(in, func() *messages.Error {
		id := in.Commit.ID
		first := b.receipts.Find(in.Name, id)
		endpoint, isOpen := b.groups.FindHandle(messages.FromCall, id)
		if isOpen && (first == nil || bytes.Equal(first.Digest, in.Digest)) {
			return b.awaitAnswer(endpoint.ID(), &in.Caller)
		}
		var begun events.EndpointID
		open := func(c *commit, op *messages.Op, result *messages.Result) *messages.Error {
			c.service = messages.FromCall
			b.callDigest = in.Digest
			begin := &messages.Op{
				To: op.To, Contract: op.Contract, ToGroup: op.ToGroup, Strict: true, Lifetime: &in.Timeout, Handle: id,
				Label: in.ReplyTo,
			}
			if refusal := c.begin(begin, result); refusal != nil {
				return refusal
			}
			begun = events.InitiatorOf(c.change.LastDialog)
			return c.sendAll(op, &messages.Result{})
		}
		_, _, refusal := b.accept(in, messages.VerbCall, open)
		switch {
		case refusal != nil:
			return refusal
		case begun == 0 && first.Decode().Answer == nil:
			return b.madeElsewhere(b.brokerOfCall(first))
		case begun == 0:
			b.answerCall(&in.Caller, &content.Loaded{Message: first.Decode().Answer, Body: b.receipts.Values(first)[0]})
			return nil
		}
		return b.awaitAnswer(begun, &in.Caller)
	})
}

func (b *Broker) awaitAnswer(endpoint events.EndpointID, caller *Caller) *messages.Error {
	if len(b.callers[endpoint]) >= messages.MaxCallRepeats {
		return messages.Busy.Errorf("%d repeats of this call are waiting already", messages.MaxCallRepeats)
	}
	b.callers[endpoint] = append(b.callers[endpoint], caller)
	return nil
}

// answerCalls ends each call that has had a message.
func (b *Broker) answerCalls() {
	for b.queues[messages.FromCall] != nil {
		next, found := b.scheduler.Next(messages.FromCall, b.present())
		if !found {
			return
		}
		ended := &group.AnswerCall{}
		cause := &events.Cause{Name: messages.FromCall, Verb: string(messages.VerbCall), Group: next.Name.Name}
		b.mustMakeEntry(cause, func() {
			b.askAndTransmit(next.Name, ended)
			cause.Received = []uint64{ended.Answer.Id}
			if ended.Endpoint.Handle != "" {
				b.rememberAnswer(ended.Endpoint, ended.Answer)
			}
		}, nil)
		own := ended.Endpoint
		callers := b.callers[own.Side()]
		delete(b.callers, own.Side())
		if !slices.ContainsFunc(callers, func(c *Caller) bool { return c.ReplyTo == own.Label }) {
			callers = append(callers, &Caller{ReplyTo: own.Label})
		}
		for _, caller := range callers {
			b.answerCall(caller, ended.Answer)
		}
	}
}

func (b *Broker) rememberAnswer(call *events.Endpoint, answer *content.Loaded) {
	id := call.Handle
	expiresAt := b.clock.Later(b.now, b.catalog.IDWindow(call.Peer))
	receipt := &events.Receipt{Id: id, Answer: answer.Message, ExpiresAt: expiresAt}
	// A call that has outlasted its receipt leaves no digest, and its repeats are taken on trust.
	if first := b.receipts.Find(messages.FromCall, id); first != nil {
		receipt.Digest = first.Digest
	}
	b.receipts.Remember(messages.FromCall, receipt, [][]byte{answer.Body}, nil)
}

func (b *Broker) answerCall(caller *Caller, answer *content.Loaded) {
	var fault messages.DialogError
	switch {
	case !messages.IsReserved(answer.Type):
		headers := messages.Headers{}
		for name, value := range answer.Headers {
			// Clients take an empty message with a Status for a word from NATS itself.
			if messages.CheckNATSHeader(name, value) == nil && (name != "Status" || len(answer.Body) > 0) {
				headers[name] = value
			}
		}
		headers[messages.HeaderType] = answer.Type
		b.send(Outgoing{To: caller, Payload: Raw(answer.Body), Headers: headers}, len(answer.Body))
	case answer.Type == messages.TypeEnd || messages.Decode(answer.Body, &fault) != nil:
		b.Refuse(caller, messages.DialogClosed.Errorf("the service ended the dialog without an answer"))
	case fault.Code == messages.ErrorRepeated:
		b.Refuse(caller, b.madeElsewhere(strings.TrimPrefix(fault.Description, madeAt)))
	case fault.Code == messages.ErrorLifetime:
		const late = "the service did not answer within the call's %s; it may have begun the work"
		b.Refuse(caller, messages.Timeout.Errorf(late, messages.HeaderTimeout))
	default:
		refusal := messages.DialogClosed.Errorf("the dialog failed with error %d: %s", fault.Code, fault.Description)
		refusal.DialogError = &fault
		b.Refuse(caller, refusal)
	}
}
