package broker

import (
	"bytes"
	"slices"

	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// A call is a dialog that the broker begins and reads itself, as the service parley/call. The
// endpoint's label is the reply subject and its handle the call's id, so both outlive a restart.

// HandleCall opens a call. Its reply is the service's first answer.
func (b *Broker) HandleCall(in *Inbound) {
	b.handleInbound(in, func() *messages.Error {
		q, id := b.queue(messages.FromCall), in.Commit.ID
		first := b.receipts[receiptKey{in.Name, id}]
		if open := q.handles[id]; open != nil && (first == nil || bytes.Equal(first.Digest, in.Digest)) {
			return b.awaitAnswer(open.Side(), &in.Caller)
		}
		var begun events.EndpointID
		_, _, refusal := b.accept(in, messages.VerbCall, func(c *commit, op *messages.Op, result *messages.Result) *messages.Error {
			c.queue = q
			begin := &messages.Op{To: op.To, Contract: op.Contract, ToGroup: op.ToGroup, Strict: true, Lifetime: &in.Timeout, Handle: id, Label: in.ReplyTo}
			if refusal := c.begin(begin, result); refusal != nil {
				return refusal
			}
			begun = events.InitiatorOf(c.change.LastDialog)
			return c.sendAll(op, &messages.Result{})
		})
		switch {
		case refusal != nil:
			return refusal
		case begun == 0:
			b.answerCall(&in.Caller, &group.Message{Message: first.Answer, Body: first.values[0]})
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
	q := b.queues[messages.FromCall]
	for q != nil && q.ready.Len() > 0 {
		ref, first := q.ready.First(), &group.FirstAnswer{}
		b.askGroup(ref, first)
		s, consume := b.side(first.Ref.Endpoint), &group.Consume{Ref: first.Ref}
		cause := &events.Cause{Name: q.name, Verb: string(messages.VerbCall), Group: ref.name, Received: []uint64{first.Ref.ID}}
		b.alone(cause, func() {
			b.tell(ref, consume)
			b.endSide(s, ending{cause: messages.DeadUnread, reason: "the call had been answered"})
			if s.Handle != "" {
				b.rememberAnswer(s.Handle, consume.Message)
			}
		}, nil)
		callers := b.callers[s.Side()]
		delete(b.callers, s.Side())
		if !slices.ContainsFunc(callers, func(c *Caller) bool { return c.ReplyTo == s.Label }) {
			callers = append(callers, &Caller{ReplyTo: s.Label})
		}
		for _, caller := range callers {
			b.answerCall(caller, consume.Message)
		}
	}
}

func (b *Broker) rememberAnswer(id string, answer *group.Message) {
	remembered := &receipt{name: messages.FromCall, values: [][]byte{answer.Body}, Receipt: &events.Receipt{
		Id: id, Position: b.change.Position, ExpiresAt: b.now + int64(messages.IDWindow), Answer: answer.Message,
	}}
	// A call that has outlasted its receipt leaves no digest, and its repeats are taken on trust.
	if first := b.receipts[remembered.key()]; first != nil {
		remembered.Digest = first.Digest
	}
	b.emit(remembered.event(&b.change))
}

func (b *Broker) answerCall(caller *Caller, answer *group.Message) {
	var fault messages.DialogError
	switch {
	case answer.FromApplication():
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
	case fault.Code == messages.ErrorLifetime:
		b.Refuse(caller, messages.Timeout.Errorf("the service did not answer within the call's %s; it may have begun the work", messages.HeaderTimeout))
	default:
		refusal := messages.DialogClosed.Errorf("the dialog failed with error %d: %s", fault.Code, fault.Description)
		refusal.DialogError = &fault
		b.Refuse(caller, refusal)
	}
}
