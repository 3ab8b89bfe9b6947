package broker

import (
	"cmp"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Inbound is a plain NATS message on its way to a service: a post, a call, or one from a source.
type Inbound struct {
	Caller
	// Item is a commit of one post, whose operation is there even if the item is refused.
	Item
	// Timeout is the lifetime of a call.
	Timeout messages.Duration
	// Lost, if set, is called if the broker has no room for it and nobody to tell. Such losses come
	// in floods, so the caller gathers them for [Broker.AnnounceLost].
	Lost func(service string)
}

func (in *Inbound) op() *messages.Op { return &in.Commit.Ops[0] }

// mark notes in the cause of a message's entry that its sender will never learn of it.
func (in *Inbound) mark(cause *events.Cause) *events.Cause {
	cause.Unanswered = in.ReplyTo == "" && in.Name != messages.FromSource && in.Name != messages.FromSchedule
	return cause
}

// HandlePost runs a post. If it is refused with nobody to tell, it becomes a dead letter.
func (b *Broker) HandlePost(in *Inbound) {
	b.handleInbound(in, func() *messages.Error {
		results, position, refusal := b.accept(in, messages.VerbPost, (*commit).post)
		if refusal == nil {
			answer(b, &in.Caller, &messages.Posted{Position: position, Dialog: results[0].Dialog}, 0)
		}
		return refusal
	})
}

func (b *Broker) handleInbound(in *Inbound, take func() *messages.Error) {
	refusal := in.Refusal
	if refusal == nil {
		if failure := b.run(func() { refusal = take() }); failure != nil {
			refusal = b.internal(failure)
		}
	}
	b.mustRun(func() {
		switch {
		case refusal == nil:
		case in.ReplyTo == "" && !b.keepsRefused(refusal):
			b.CountLost(1)
			if in.Lost != nil {
				in.Lost(in.op().To)
			}
		case in.ReplyTo == "":
			b.mustMakeEntry(in.mark(in.cause(messages.VerbPost)), func() { b.buryInbound(in, refusal) }, nil)
		default:
			b.Refuse(&in.Caller, refusal)
		}
		b.wake()
	})
}

// accept makes one entry of what operate does with a message, unless its id has been seen.
func (b *Broker) accept(
	in *Inbound, verb messages.Verb, operate func(*commit, *messages.Op, *messages.Result) *messages.Error,
) ([]messages.Result, uint64, *messages.Error) {
	caller := &activeCaller{
		Caller: &in.Caller, item: &in.Item, target: in.op().To, bytesLeft: b.config.Limits.ReplyBytes(),
	}
	c := &commit{Broker: b, caller: caller}
	results, position, refusal := b.once(c.caller, in.Commit.Identity, func() ([]messages.Result, *messages.Error) {
		if refusal := b.checkDisk(Short); refusal != nil {
			return nil, refusal
		}
		results := make([]messages.Result, 1)
		return results, b.makeEntry(in.mark(b.nextCause(&in.Caller, verb)), func() *messages.Error {
			if refusal := operate(c, in.op(), &results[0]); refusal != nil {
				return refusal
			}
			return b.reserveAndRemember(c.caller, in.Commit.Identity, results)
		}, nil)
	})
	if refusal != nil && refusal.Code == messages.IDReused {
		refusal = idReused(in.op().To)
	}
	return results, position, refusal
}

func (b *Broker) buryInbound(in *Inbound, refusal *messages.Error) {
	op := in.op()
	reason := refusal.Error()
	form, body := events.StoredBody(&op.Body)
	if len(body) > messages.MaxKeptBytes {
		form = events.BodyForm_BODY_BINARY
		body = body[:messages.MaxKeptBytes]
		reason = "only the start of its body is kept; " + reason
	}
	message := &events.Message{
		Id:      b.change.NextMessage(),
		SentAt:  b.now,
		Form:    form,
		Type:    messages.Clip(op.Type, 2*messages.MaxNameBytes),
		Subject: in.Subject,
	}
	if op.Headers.Validate() == nil {
		message.Headers = op.Headers
	}
	if messages.IsReserved(message.Type) {
		message.Type = ""
	}
	// Each text is cut beyond its limit, so that one that was too long stays so for a redrive.
	b.dead.Bury(&events.Death{
		Service:  messages.Clip(cmp.Or(op.To, in.Name), 2*messages.MaxNameBytes),
		Group:    messages.Clip(op.ToGroup, 2*messages.MaxIDBytes),
		Contract: messages.Clip(op.Contract, 2*messages.MaxNameBytes),
		From:     in.Name,
		Cause:    string(messages.DeadInvalid),
		Reason:   messages.Clip(reason, messages.MaxReasonBytes),
		At:       b.now,
	}, &content.Loaded{Message: message, Body: body}, nil)
}
