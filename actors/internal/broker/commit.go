package broker

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// commit is a commit whose operations are being run.
type commit struct {
	*Broker
	asked   *asking
	request *messages.Commit
	// view is nil without a transaction, and queue if the caller is not a service.
	view  *view
	queue *queue

	results   []messages.Result
	lastBegun string
	// ended and faulted are the handles that this commit has ended, or has found no target for.
	ended, faulted map[string]bool
	// posts are the one-way messages that it has consumed, whose dialogs close when it is done.
	posts     map[events.EndpointID]*group.Message
	postOrder []events.EndpointID
}

func (b *Broker) commit(asked *asking, request *messages.Commit) (messages.Reply, *messages.Error) {
	c := reuse(&b.usual.commit, commit{Broker: b, asked: asked, request: request})
	results, position, refusal := b.once(asked, request.Identity, c.run)
	if refusal != nil {
		return messages.Reply{}, refusal
	}
	reply := messages.Reply{Position: position, Results: results}
	if isRepeat := c.results == nil; request.Next != nil && !isRepeat {
		// The commit stands, whatever keeps next from delivering.
		if reply.Deliveries, refusal = b.receive(asked, request.Next); refusal != nil {
			reply.Deliveries = []messages.Delivery{}
		}
	}
	return reply, nil
}

func (c *commit) run() (_ []messages.Result, refusal *messages.Error) {
	cause := c.nextCause(c.asked.Caller, messages.VerbCommit)
	switch {
	case c.request.Tx != "":
		if c.view, refusal = c.findView(c.asked.Name, c.request.Tx); refusal != nil {
			return nil, refusal
		}
		c.queue = c.view.queue
		c.view.explain(cause).HandlerTime = events.Nanos(messages.TimeOrZero(c.request.Now))
	case c.catalog.HasService(c.asked.Name):
		c.queue = c.Broker.queue(c.asked.Name)
	case c.request.Next != nil:
		_, refusal = c.service(c.asked.Name)
		return nil, refusal
	}
	c.results = make([]messages.Result, len(c.request.Ops))
	return c.results, c.atomically(cause, c.decide, func() {
		if c.view != nil {
			c.unlock(c.view.transaction, true)
		}
	})
}

func (c *commit) decide() *messages.Error {
	if c.view != nil {
		c.consume()
	}
	for i := range c.request.Ops {
		if refusal := c.operate(&c.request.Ops[i], &c.results[i]); refusal != nil {
			return &messages.Error{Code: refusal.Code, Message: refusal.Message, Op: new(i)}
		}
	}
	for _, id := range c.postOrder {
		if s := c.side(id); s != nil {
			c.tell(s.group, &group.Close{Endpoint: id, How: events.Closing_CLOSING_ONE_WAY})
		}
	}
	return c.conclude(c.asked, c.request.Identity, c.results)
}

func (c *commit) consume() {
	left := *cmp.Or(c.request.Consume, &c.view.held)
	consume := &c.usual.consume
	for _, v := range c.view.lineage() {
		for _, consume.Ref = range v.refs[:min(left, len(v.refs))] {
			left--
			c.tell(v.group, consume)
			if id := consume.Ref.Endpoint; id.Role() == messages.Target && c.side(id).OneWay {
				c.posts, c.postOrder = with(c.posts, id, consume.Message), append(c.postOrder, id)
			}
		}
	}
}

func (c *commit) operate(op *messages.Op, result *messages.Result) (refusal *messages.Error) {
	switch refusal = c.afford(op); {
	case refusal != nil:
		return refusal
	case op.Kind == messages.OpState:
		result.StateResult, refusal = c.runState(&op.StateCommand, op.Command.Writes())
		return refusal
	case op.Kind == messages.OpPost:
		return c.post(op, result)
	case c.queue == nil:
		_, refusal = c.service(c.asked.Name)
		return refusal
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
	default:
		return c.setState(op)
	}
}

// handle returns the handle that an operation means.
func (c *commit) handle(given string) (string, *messages.Error) {
	switch index, refers := strings.CutPrefix(given, messages.BegunPrefix); {
	case refers:
		if op, err := strconv.ParseUint(index, 10, 31); err == nil && int(op) < len(c.results) && c.results[op].Handle != "" {
			return c.results[op].Handle, nil
		}
		return "", messages.BadRequest.Errorf("handle %s names no earlier begin of this commit", messages.Quote(given))
	case given != "":
		return given, nil
	case c.view != nil:
		return "", messages.BadRequest.Errorf("handle is missing; with tx it is always needed (%s is the dialog that op 0 begins)", messages.BegunBy(0))
	case c.lastBegun == "":
		return "", messages.BadRequest.Errorf("handle is missing, and this commit has begun no dialog")
	}
	return c.lastBegun, nil
}

// endpoint returns the endpoint that an operation means, once its lifetime has been checked.
func (c *commit) endpoint(given string) (*side, *messages.Error) {
	handle, refusal := c.handle(given)
	if refusal != nil {
		return nil, refusal
	}
	s := c.findHandle(c.queue, handle)
	if s == nil {
		return nil, unknownHandle(c.queue, handle)
	}
	if events.Due(s.ExpiresAt, c.now) {
		c.expireDialog(s.Side())
	}
	return s, nil
}

// ownGroup returns the group that an operation means, made if it is named and absent.
func (c *commit) ownGroup(name string) (*groupRef, *messages.Error) {
	switch {
	case name == "" && c.view == nil:
		return nil, messages.BadRequest.Errorf("group is missing, and there is no tx to take it from")
	case name == "":
		return c.view.views[0].group, nil
	case messages.IsGenerated(name) && c.queue.find(name) == nil:
		return nil, messages.NotFound.Errorf("service %s has no group %s; a generated group goes with its last dialog and timer",
			messages.Quote(c.queue.name), messages.Quote(name))
	}
	return c.touch(c.group(c.queue, name)), nil
}

// claim refuses a group that another transaction holds. A commit never waits for one.
func (c *commit) claim(ref *groupRef) *messages.Error {
	if ref.holder == nil || c.view != nil && ref.holder == c.view.transaction {
		return nil
	}
	return groupLocked(ref)
}

func groupLocked(ref *groupRef) *messages.Error {
	return messages.GroupLocked.Errorf("group %s is held by another transaction; try again when that has ended", messages.Quote(ref.name))
}

func (c *commit) claimGroup(name string) (*groupRef, *messages.Error) {
	ref, refusal := c.ownGroup(name)
	if refusal != nil {
		return nil, refusal
	}
	return ref, c.claim(ref)
}

func (c *commit) claimEndpoint(handle string) (*side, *messages.Error) {
	s, refusal := c.endpoint(handle)
	if refusal != nil {
		return nil, refusal
	}
	return s, c.claim(s.group)
}

// with adds to a map that may be nil, as most commits never need one.
func with[Key comparable, Value any](items map[Key]Value, key Key, value Value) map[Key]Value {
	if items == nil {
		items = map[Key]Value{}
	}
	items[key] = value
	return items
}
