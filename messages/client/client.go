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
package client

import (
	"bytes"
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// Client acts under one name. It is safe for concurrent use, and the more goroutines
// share one, the larger its batches.
type Client struct {
	name   string
	link   *link
	slots  slots
	merger merger
	partly partlyRead
	// invalid is why no request can be sent under this name.
	invalid error
	// open ends with Close, and takes the children along.
	open context.Context
	shut context.CancelFunc
}

// New returns a client that acts as name: the service whose dialogs it uses, and the caller whose
// shared state it sees.
func New(conn *nats.Conn, name string, options ...Option) *Client {
	c := &Client{name: name, link: newLink(conn, options)}
	if refusal := messages.CheckServiceName("the client's name", name); refusal != nil {
		c.invalid = refusal
	}
	c.link.probeSubject = c.subject(messages.VerbBatch)
	c.merger.client = c
	c.open, c.shut = context.WithCancel(context.Background())
	return c
}

// Child returns a client like this one, with an inbox of its own. It is closed with this one, and
// must be closed earlier if it is done earlier.
func (c *Client) Child() *Client {
	child := New(c.link.conn, c.name, func(own *settings) { *own = c.link.settings })
	// Two roamers would each move the connection for the same silence.
	child.link.roamer = c.link.roamer
	child.open, child.shut = context.WithCancel(c.open)
	if context.AfterFunc(child.open, child.link.close); c.open.Err() != nil {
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
// delivery must be committed or rolled back.
func (c *Client) Receive(ctx context.Context, receive messages.Receive) ([]messages.Delivery, error) {
	// One that waits travels alone, so a busy client first looks as part of a batch. But whoever waits on
	// one dialog has mostly just sent on it, and would find nothing yet.
	look := receive
	if look.Wait > 0 && look.Wait <= messages.MaxWait && look.Handle == "" && c.merger.busy() {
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
	echoes := command.Command == messages.AddOrUpdate || command.Command == messages.TryAdd || command.Command == messages.TryUpdate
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
	for i := range requests {
		attempts[i], err = c.prepare(ctx, &requests[i])
		if err != nil {
			for _, made := range attempts[:i] {
				c.slots.put(made.slot)
			}
			return nil, err
		}
	}
	c.merger.submit(attempts...)
	replies = make([]messages.Reply, len(requests))
	for i, first := range attempts {
		var failure error
		if replies[i], failure = c.finish(ctx, first); replies[i].Error == nil && (err == nil || errors.Is(failure, ErrOutcomeUnknown)) {
			err = failure
		}
	}
	return replies, err
}

func (c *Client) request(ctx context.Context, request messages.Request) (messages.Reply, error) {
	first, err := c.prepare(ctx, &request)
	if err != nil {
		return messages.Reply{}, err
	}
	c.merger.submit(first)
	return c.finish(ctx, first)
}

func (c *Client) subject(verb messages.Verb) string { return c.link.subjects.API(verb, c.name) }
