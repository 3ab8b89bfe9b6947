package broker

import (
	"cmp"
	"fmt"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// commit is a commit whose operations are being run.
type commit struct {
	*Broker
	caller  *activeCaller
	request *messages.Commit
	// grant is nil without a transaction.
	grant *locks.Grant
	// service is empty if the caller is not one.
	service string

	results   []messages.Result
	lastBegun string
	// topicPosts counts the posts that topics have made for this commit.
	topicPosts int
	// ended and faulted are the handles that this commit has ended, or has found no target for.
	ended, faulted map[string]bool
	// consumed are the messages of its transaction that it takes away.
	consumed []*content.Message
	// posts are the one-way messages that it has consumed, whose dialogs close when it is done.
	posts []group.ConsumedPost
	// postAt has the posts by endpoint. It is built when the first of them is ended.
	postAt map[events.EndpointID]*content.Message
}

func (b *Broker) commit(caller *activeCaller, request *messages.Commit) (messages.Reply, *messages.Error) {
	last := &b.reused.commit
	c := reuse(last, commit{
		Broker: b, caller: caller, request: request, posts: last.posts[:0], consumed: last.consumed[:0],
	})
	results, position, refusal := b.once(caller, request.Identity, c.run)
	if refusal != nil {
		return messages.Reply{}, refusal
	}
	reply := messages.Reply{Position: position}
	if !request.Quiet {
		reply.Results = results
	}
	if isRepeat := c.results == nil; request.Next != nil && !isRepeat {
		// The commit stands, whatever keeps next from delivering.
		reply.Deliveries, refusal = b.receive(caller, request.Next)
		if refusal != nil {
			reply.Deliveries = []messages.Delivery{}
		}
	}
	return reply, nil
}

func (c *commit) run() (_ []messages.Result, refusal *messages.Error) {
	cause := c.nextCause(c.caller.Caller, messages.VerbCommit)
	switch {
	case c.request.Tx != "":
		c.grant, refusal = c.locks.Find(c.caller.Name, c.request.Tx, c.now)
		if refusal != nil {
			return nil, refusal
		}
		c.service = c.grant.Service
		c.grant.FillCause(cause).HandlerTime = events.Nanos(messages.TimeOrZero(c.request.Now))
		cause.StartOperations(len(c.request.Ops))
	case c.catalog.HasService(c.caller.Name):
		if refusal := c.checkHome(c.caller.Name, ""); refusal != nil {
			return nil, refusal
		}
		c.service = c.caller.Name
	case c.request.Next != nil:
		return nil, c.checkService(c.caller.Name)
	}
	c.results = make([]messages.Result, len(c.request.Ops))
	return c.results, c.makeEntry(cause, c.decide, func() {
		if c.grant != nil {
			c.countTurn(c.grant, c.consumed)
			c.endTurn(c.grant.Transaction)
		}
	})
}

func (c *commit) decide() *messages.Error {
	if c.grant != nil {
		c.consume()
	}
	valueBytes := 0
	for i := range c.request.Ops {
		result := &c.results[i]
		eventsBefore := len(c.change.Events)
		if refusal := c.operate(&c.request.Ops[i], result); refusal != nil {
			return atOp(i, refusal)
		}
		c.change.AddOperation(&c.request.Ops[i], eventsBefore)
		// Each value may have been read from the disk, so many must not pile up before they are refused.
		if result.StateResult != nil {
			valueBytes += len(result.Value)
		}
		if valueBytes > c.caller.bytesLeft {
			return c.caller.replyTooLarge()
		}
	}
	c.closePosts()
	identity := c.request.Identity
	remember, refusal := c.checkGrowth(c.request.Ops, identity, c.results, c.consumes())
	if refusal != nil {
		return refusal
	}
	// The repeat of a turn would find its transaction gone.
	if !remember && c.grant == nil {
		identity = messages.Identity{}
	}
	if c.request.Quiet {
		return c.reserveAndRemember(c.caller, identity, nil)
	}
	return c.reserveAndRemember(c.caller, identity, c.results)
}

func atOp(index int, refusal *messages.Error) *messages.Error {
	return &messages.Error{
		Code: refusal.Code, Message: refusal.Message, Op: &index, Broker: refusal.Broker, Brokers: refusal.Brokers,
	}
}

func (c *commit) consume() {
	left := *cmp.Or(c.request.Consume, &c.grant.Held)
	for _, grant := range c.grant.Lineage() {
		refs := grant.Refs[:min(left, len(grant.Refs))]
		left -= len(refs)
		consume := reuse(&c.reused.consume, group.Consume{Refs: refs, Posts: c.posts, Messages: c.consumed})
		c.askGroup(grant.Group, consume)
		c.posts = consume.Posts
		c.consumed = consume.Messages
	}
}

func (c *commit) closePosts() {
	for _, post := range c.posts {
		if name, open := c.groups.GroupOf(post.Endpoint); open {
			ending := group.Ending{How: events.Closing_CLOSING_ONE_WAY}
			c.askGroup(name, reuse(&c.reused.close, group.Close{Endpoint: post.Endpoint, Ending: ending}))
		}
	}
}

func (c *commit) operate(op *messages.Op, result *messages.Result) (refusal *messages.Error) {
	switch {
	case op.Kind == messages.OpState:
		result.StateResult, refusal = c.runState(c.caller, &op.StateCommand, op.Command.Writes())
		return refusal
	case op.Kind == messages.OpPost:
		return c.post(op, result)
	case c.service == "":
		return c.checkService(c.caller.Name)
	}
	switch op.Kind {
	case messages.OpBegin:
		return c.begin(op, result)
	case messages.OpSend:
		return c.sendAll(op, result)
	case messages.OpEnd:
		return c.end(op)
	case messages.OpTimer:
		return c.timer(op)
	case messages.OpPublish:
		return c.publish(op)
	case messages.OpMove:
		return c.move(op)
	case messages.OpAppend:
		return c.appendRecord(op)
	case messages.OpDropRecords:
		return c.dropRecords(op)
	case messages.OpSetState:
		return c.setState(op)
	default:
		panic(fmt.Sprintf("the operation %q has no rule", op.Kind))
	}
}

// checkService refuses a name that is not a service in the catalog.
func (b *Broker) checkService(name string) *messages.Error {
	if b.catalog.HasService(name) {
		return nil
	}
	_, refusal := b.catalog.Service(name)
	return refusal
}

// with adds to a map that may be nil, as most commits never need one.
func with[Key comparable, Value any](items map[Key]Value, key Key, value Value) map[Key]Value {
	if items == nil {
		items = map[Key]Value{}
	}
	items[key] = value
	return items
}
