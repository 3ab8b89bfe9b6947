// Package client talks to a Parley broker over a NATS connection.
//
// A [Client] acts under one name. It makes every change safe to send again, and sends it again
// until the broker answers or the context ends, so callers need no retry loop and ride out a
// restart. Concurrent requests are merged into batches. A [Reader] looks at state and takes no lock.
// An [Admin] gives the operator's commands.
//
// A refusal is a [*messages.Error], which matches its code: errors.Is(err, messages.LockLost).
// After [ErrOutcomeUnknown] a change may or may not have taken effect; after any other error it
// has not. The exception is [Client.Call], whose message has reached the service if the error is
// [messages.DialogClosed] or [messages.Timeout].
//
// All three enter one broker, and find from there a service that the catalog puts on others. Each broker
// counts its tokens, generated handles and generated groups from 1, so those of a spread service come with
// their broker's name, as in ~gt7@eu, and lead back to it.
package client

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Client acts under one name. It is safe for concurrent use, and the more goroutines
// share one, the larger its batches.
type Client struct {
	name    string
	link    *link
	slots   slots
	batcher batcher
	partly  *partlyRead

	siblings siblings[*Client]
	rotation rotation
	// locatedAt is when it last asked for its service's brokers, in Unix nanoseconds.
	locatedAt atomic.Int64

	// invalid is why no request can be sent under this name.
	invalid error
	// open ends with Close, and takes the children along.
	open context.Context
	shut context.CancelFunc
}

// New returns a client that acts as name: the service whose dialogs it uses, and the caller whose
// shared state it sees.
func New(conn *nats.Conn, name string, options ...Option) *Client {
	c := &Client{name: name, link: newLink(conn, options), partly: &partlyRead{}}
	if refusal := messages.CheckServiceName("the client's name", name); refusal != nil {
		c.invalid = refusal
	}
	c.link.probeSubject = c.subject(messages.VerbBatch)
	c.batcher.client = c
	c.open, c.shut = context.WithCancel(context.Background())
	return c
}

// Child returns a client like this one, with an inbox of its own. It is closed with this one, and
// must be closed earlier if it is done earlier.
func (c *Client) Child() *Client {
	child := New(c.link.conn, c.name, func(own *settings) { *own = c.link.settings })
	// Two roamers would each move the connection for the same silence.
	child.link.roamer = c.link.roamer
	child.link.brokers.Store(c.link.brokers.Load())
	child.open, child.shut = context.WithCancel(c.open)
	context.AfterFunc(child.open, child.Close)
	if c.open.Err() != nil {
		child.Close()
	}
	return child
}

// Name returns the name under which the client acts.
func (c *Client) Name() string { return c.name }

// Conn returns the client's NATS connection.
func (c *Client) Conn() *nats.Conn { return c.link.conn }

// Subjects returns those of the client's broker.
func (c *Client) Subjects() messages.Subjects { return c.link.subjects }

// Close frees the client's subscription, and releases deliveries that nobody awaits. It leaves the
// connection open. Call it before closing that if a Receive was cancelled, or a group on its way to
// that receive stays locked and loses an attempt. A worker sees to its own receives.
func (c *Client) Close() {
	c.link.close()
	c.siblings.close()
	c.shut()
}

// Do commits the operations that build collects, all or none, outside any transaction.
func (c *Client) Do(ctx context.Context, build func(*Ops)) (messages.Reply, error) {
	return c.Consume(ctx, messages.Delivery{}, build)
}

// Consume commits a delivery's transaction together with the operations that build collects.
// Build may be nil. If the commit is refused, the transaction stays open.
func (c *Client) Consume(ctx context.Context, delivery messages.Delivery, build func(*Ops)) (messages.Reply, error) {
	ops := c.OpsIn(ctx, nil)
	if build != nil {
		build(&ops)
	}
	list, err := ops.List()
	if err != nil {
		return messages.Reply{}, err
	}
	return c.Commit(ctx, messages.Commit{Tx: delivery.Tx, Ops: list})
}

// Commit sends a commit as it is on the wire. Give it an ID only if the change must also be safe
// to repeat from another process. If the first reply was lost, Next delivers nothing. An empty list
// in the reply means the same as none.
func (c *Client) Commit(ctx context.Context, commit messages.Commit) (messages.Reply, error) {
	return c.request(ctx, messages.Request{Commit: &commit})
}

// Receive locks groups and returns their messages, or nothing once its Wait has passed. Each
// delivery must be committed or rolled back. For a spread service it looks at each broker in turn.
func (c *Client) Receive(ctx context.Context, receive messages.Receive) ([]messages.Delivery, error) {
	isAnywhere := receive.Tx == "" && receive.Group == "" && receive.Handle == ""
	if isAnywhere && !c.link.oneBroker && receive.Wait >= 0 && receive.Wait <= messages.MaxWait {
		p, err := c.locate(ctx)
		if err != nil {
			return nil, err
		}
		if p.isSpread {
			return c.receiveAnywhere(ctx, p, receive)
		}
	}
	// One that waits travels alone, so a busy client first looks as part of a batch. But whoever waits on
	// one dialog has mostly just sent on it, and would find nothing yet.
	look := receive
	if look.Wait > 0 && look.Wait <= messages.MaxWait && look.Handle == "" && c.batcher.busy() {
		look.Wait = 0
		if deliveries, err := c.Receive(ctx, look); err != nil || len(deliveries) > 0 {
			return deliveries, err
		}
	}
	reply, err := c.request(ctx, messages.Request{Receive: &receive})
	return reply.Deliveries, err
}

// Rollback ends a transaction and returns its messages to the queue.
func (c *Client) Rollback(ctx context.Context, rollback messages.Rollback) error {
	_, err := c.RollbackWithReply(ctx, rollback)
	return err
}

// RollbackWithReply is [Client.Rollback] for a caller that needs the position of the failed attempt.
func (c *Client) RollbackWithReply(ctx context.Context, rollback messages.Rollback) (messages.Reply, error) {
	rollback.Reason = messages.Clip(rollback.Reason, messages.MaxReasonBytes)
	return c.request(ctx, messages.Request{Rollback: &rollback})
}

// Renew extends a transaction's locks.
func (c *Client) Renew(ctx context.Context, renew messages.Renew) error {
	_, err := c.request(ctx, messages.Request{Renew: &renew})
	return err
}

// State runs a shared-state command. [Key] gives the same with types. A write returns its value as
// it was given; the broker keeps it without spacing.
func (c *Client) State(ctx context.Context, command messages.StateCommand) (messages.StateResult, error) {
	// These return the value that they were given, which need not travel back.
	echoes := command.Command == messages.AddOrUpdate ||
		command.Command == messages.TryAdd || command.Command == messages.TryUpdate
	reply, err := c.request(ctx, messages.Request{State: &messages.State{StateCommand: command, Quiet: echoes}})
	if err != nil {
		return messages.StateResult{}, err
	}
	if echoes && reply.Success {
		reply.Value = bytes.Clone(command.Value)
	}
	return *reply.StateResult, nil
}

// Batch sends independent requests at once, and returns a reply for each, with its refusal in its
// Error. They may take effect in any order. If err is not nil, some have an empty reply.
// Nothing is sent unless each request has exactly one field set.
func (c *Client) Batch(ctx context.Context, requests []messages.Request) (replies []messages.Reply, err error) {
	attempts := make([]*attempt, len(requests))
	senders := make([]*Client, len(requests))
	for i := range requests {
		senders[i], attempts[i], err = c.prepareAddressed(ctx, requests[i])
		if err != nil {
			for j, made := range attempts[:i] {
				senders[j].slots.put(made.slot)
			}
			return nil, err
		}
	}
	for first, i := 0, 1; first < len(attempts); i++ {
		if i == len(attempts) || senders[i] != senders[first] {
			senders[first].batcher.submit(attempts[first:i]...)
			first = i
		}
	}
	replies = make([]messages.Reply, len(requests))
	for i, first := range attempts {
		reply, failure := senders[i].finish(ctx, first)
		replies[i], failure = c.follow(ctx, &requests[i], outcome{senders[i].link.broker, reply, failure})
		if replies[i].Error == nil && (err == nil || errors.Is(failure, ErrOutcomeUnknown)) {
			err = failure
		}
	}
	return replies, err
}

func (c *Client) prepareAddressed(ctx context.Context, request messages.Request) (*Client, *attempt, error) {
	broker, err := c.address(ctx, &request)
	if err != nil {
		return nil, nil, err
	}
	sender := c.via(broker)
	first, err := sender.prepare(ctx, &request)
	return sender, first, err
}

// send is for a request that is known to be for the client's own broker.
func (c *Client) send(ctx context.Context, request messages.Request) (messages.Reply, error) {
	first, err := c.prepare(ctx, &request)
	if err != nil {
		return messages.Reply{}, err
	}
	c.batcher.submit(first)
	return c.finish(ctx, first)
}

func (c *Client) subject(verb messages.Verb) string { return c.link.subjects.API(verb, c.name) }
