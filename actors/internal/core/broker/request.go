package broker

import (
	"time"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/actors/internal/core/receipts"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Caller is who sent a request, and where the answer goes.
type Caller struct {
	// Name is empty for an operator.
	Name   string
	Client string
	// ReplyTo is empty if there is nobody to answer.
	ReplyTo string
	// Verb and Arrived are the gateway's notes, for its statistics.
	Verb    int
	Arrived time.Time
	// Binary tells the gateway in which encoding to answer.
	Binary bool
}

func (c *Caller) cause(verb messages.Verb) *events.Cause {
	return &events.Cause{Name: c.Name, Client: c.Client, Verb: string(verb)}
}

// nextCause is like [Caller.cause] without an allocation. The cause is good for the next entry only.
func (b *Broker) nextCause(c *Caller, verb messages.Verb) *events.Cause {
	return b.change.Arena().Cause(c.Name, c.Client, string(verb))
}

// Request is one NATS message to the API.
type Request struct {
	Caller
	// Items has one, unless this is a batch.
	Items []Item
	Batch bool
}

// Item is a request that has been decoded and validated.
type Item struct {
	messages.Request
	// Refusal is set if it was not valid.
	Refusal *messages.Error
	// Digest tells requests with one id apart.
	Digest   []byte
	Verdicts catalog.Verdicts
	// Subject is the one on which a source's message was published.
	Subject string
}

// activeCaller is a caller whose request is being run, with the current item of that request.
type activeCaller struct {
	*Caller
	item  *Item
	batch bool
	// target is the service or topic that a post or call is for, whose ids it shares.
	target string
	// topicPosts counts the posts that topics have made for all the items so far.
	topicPosts int
	// bytesLeft is the space that the reply still has.
	bytesLeft int
	// keyReads are the large values that the item's results have from keys.
	keyReads map[*byte]receipts.KeyRead
}

// Handle runs a request. Its reply is part of the next work, unless it waits.
func (b *Broker) Handle(request *Request) {
	request.Name = b.catalog.Intern(request.Name)
	caller := &activeCaller{Caller: &request.Caller, batch: request.Batch}
	caller.bytesLeft = b.config.Limits.ReplyBytes() - len(request.Items)*messages.BatchReplyBytes
	maxBytes := caller.bytesLeft
	replies := make([]messages.Reply, len(request.Items))
	out := Outgoing{To: &request.Caller, Tokens: Tokens{After: b.locks.LastGrant()}}
	// One step of the broker actor serves all the items, unless one fails, which is undone alone.
	for next := 0; next < len(replies); next++ {
		failure := b.run(func() {
			b.tables.Preload(func() { b.wantItems(request.Name, request.Items[next:]) })
			for ; next < len(replies); next++ {
				caller.item = &request.Items[next]
				if caller.item.Refusal != nil {
					replies[next] = caller.refuse(caller.item.Refusal)
				} else if reply, refusal := b.dispatch(caller); refusal != nil {
					replies[next] = caller.refuse(refusal)
				} else {
					replies[next] = reply
				}
			}
		})
		// A write-back that has failed is noticed after the last item. The broker is then broken.
		if failure != nil && next < len(replies) {
			replies[next] = caller.refuse(b.internal(failure))
		}
	}
	out.Tokens.Last = b.locks.LastGrant()
	if request.Batch {
		reply := &messages.BatchReply{Replies: replies}
		if len(replies) == 0 {
			reply.Epoch = b.epoch
			out.safeIfStale = true
			reply.Brokers = b.catalog.Brokers(request.Name)
		}
		out.Payload = apiPayload[messages.BatchReply]{reply}
	} else {
		out.Payload = apiPayload[messages.Reply]{&replies[0]}
		out.Refusal = replies[0].Error
	}
	b.mustRun(func() {
		if receive := caller.waitingReceive(replies); receive != nil {
			b.wait(caller.Caller, receive)
		} else {
			b.send(out, maxBytes-caller.bytesLeft)
		}
		b.wake()
	})
}

func (c *activeCaller) waitingReceive(replies []messages.Reply) *messages.Receive {
	if c.batch || c.item.Receive == nil || c.item.Receive.Wait == 0 {
		return nil
	}
	if replies[0].Error != nil || len(replies[0].Deliveries) > 0 {
		return nil
	}
	return c.item.Receive
}

func (c *activeCaller) refuse(refusal *messages.Error) messages.Reply {
	size := jsonsize.Refusal(refusal)
	if size <= c.bytesLeft {
		c.bytesLeft -= size
	} else {
		refusal = &messages.Error{
			Code:    refusal.Code,
			Op:      refusal.Op,
			Message: "the reply has no room for the reason; send this request alone",
		}
	}
	return messages.Reply{Error: refusal}
}

func (b *Broker) internal(failure error) *messages.Error {
	if b.broken == nil {
		b.config.Logger.Error("a request failed and was undone", "error", failure)
	}
	return messages.Internal.Errorf("the broker failed on this request; " +
		"its log has the cause. Send it again with the same id")
}

func (b *Broker) dispatch(caller *activeCaller) (messages.Reply, *messages.Error) {
	switch item := caller.item; {
	case item.Commit != nil:
		return b.commit(caller, item.Commit)
	case item.State != nil:
		return b.state(caller, item.State)
	case item.Receive != nil:
		deliveries, refusal := b.receive(caller, item.Receive)
		return messages.Reply{Deliveries: deliveries}, refusal
	case item.Rollback != nil:
		return b.rollback(caller, item.Rollback)
	default:
		return b.renew(caller, item.Renew)
	}
}

// replyTooLarge refuses a request whose reply would not fit.
func (c *activeCaller) replyTooLarge() *messages.Error {
	if c.batch {
		return messages.Busy.Errorf("the reply to this batch is full; send this request alone")
	}
	return messages.TooLarge.Errorf("the reply would not fit in the NATS server's max_payload; " +
		"ask for less, or raise that")
}

// reserve takes room in the reply for these results.
func (c *activeCaller) reserve(results []messages.Result) *messages.Error {
	size := jsonsize.Results(results)
	if size > c.bytesLeft {
		return c.replyTooLarge()
	}
	c.bytesLeft -= size
	return nil
}
