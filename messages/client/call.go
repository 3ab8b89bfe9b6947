package client

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages"
)

// call is a request of the API, encoded once for all its attempts.
type call struct {
	verb   messages.Verb
	data   []byte
	weight int
	// slot is the id that the client gave it, if any.
	slot    messages.Identity
	changes bool
	wait    time.Duration
	// extends marks a receive whose delivery belongs to a transaction that the caller still holds.
	extends bool
	// alone keeps it out of batches.
	alone bool
	// results counts those that its reply will have. One tells that it asks for one message.
	results int
	one     bool
}

// makeRoom gives a reply that is about to be decoded lists of the size that it will likely need.
// The decoder would make each four long.
func (c *call) makeRoom(reply *messages.Reply) {
	if c.results > 0 {
		reply.Results = make([]messages.Result, 0, c.results)
	}
	if c.one {
		room := &struct {
			delivery [1]messages.Delivery
			message  [1]messages.Message
		}{}
		reply.Deliveries, room.delivery[0].Messages = room.delivery[:0], room.message[:0]
	}
}

func asksForOne(receive *messages.Receive) bool {
	return receive != nil && receive.Groups <= 1 && receive.Max == nil
}

// attempt is one sending of a call.
type attempt struct {
	*call
	sent time.Time
	// over is set by whichever comes first: an outcome, or the caller's giving up.
	over    atomic.Bool
	done    chan struct{}
	reply   *messages.Reply
	failure error
}

func (c *Client) newCall(ctx context.Context, request messages.Request) (_ *call, err error) {
	if err = errors.Join(c.invalid, context.Cause(ctx)); err != nil {
		return nil, err
	}
	if refusal := request.CheckOneVerb(); refusal != nil {
		return nil, refusal
	}
	made := &call{weight: request.Weight()}
	identify := func(identity *messages.Identity) {
		if made.changes = true; identity.ID == "" {
			made.slot = c.slots.take()
			*identity = made.slot
		}
	}
	switch {
	case request.Commit != nil:
		commit := *request.Commit
		identify(&commit.Identity)
		made.verb, made.results, made.one = messages.VerbCommit, len(commit.Ops), asksForOne(commit.Next)
		made.data, err = messages.EncodeFrequent(&commit)
	case request.State != nil:
		state := *request.State
		if command, _ := messages.ParseCommand(string(state.Command)); command.Writes() {
			identify(&state.Identity)
		}
		made.verb = messages.VerbState
		made.data, err = messages.EncodeFrequent(&state)
	case request.Receive != nil:
		made.verb, made.wait, made.extends = messages.VerbReceive, time.Duration(min(request.Receive.Wait, messages.MaxWait)), request.Receive.Tx != ""
		made.alone, made.one = made.wait != 0, asksForOne(request.Receive)
		made.data, err = messages.EncodeFrequent(request.Receive)
	case request.Rollback != nil:
		made.verb = messages.VerbRollback
		made.data, err = messages.EncodeFrequent(request.Rollback)
	default:
		made.verb = messages.VerbRenew
		made.data, err = messages.EncodeFrequent(request.Renew)
	}
	if err != nil {
		c.slots.put(made.slot)
		return nil, unencodable(err)
	}
	return made, nil
}

func unencodable(err error) error {
	return messages.BadRequest.Errorf("the request is not valid JSON: %v", err)
}

// finish sees a call through, from its first attempt. A refusal is also in the reply.
func (c *Client) finish(ctx context.Context, a *attempt) (messages.Reply, error) {
	defer c.slots.put(a.slot)
	retrying := retry{link: c.link, changes: a.changes}
	for {
		select {
		case <-a.done:
		case <-ctx.Done():
			if !a.over.Swap(true) {
				retrying.doubt(a.sent)
				return messages.Reply{}, retrying.giveUp(context.Cause(ctx))
			}
			<-a.done
		}
		failure := a.failure
		switch {
		case failure != nil:
		case a.reply.Error == nil:
			return *a.reply, nil
		case a.verb == messages.VerbRollback && a.reply.Error.Code == messages.LockLost && !retrying.doubtSince.IsZero():
			// An earlier attempt, or a restart, has done what was asked.
			return messages.Reply{}, nil
		case !a.reply.Error.Code.Retryable():
			return messages.Reply{Error: a.reply.Error}, a.reply.Error
		default:
			failure = a.reply.Error
		}
		if err := retrying.again(ctx, a.sent, failure); err != nil {
			return messages.Reply{}, err
		}
		again := *a.call
		// A batch's reply may have had no room for it.
		again.alone = again.alone || errors.Is(failure, messages.Busy)
		a = c.merger.submit(&again)[0]
	}
}

// settle gives an attempt its outcome. If nobody awaits it any more, its groups are set free.
func (c *Client) settle(a *attempt, reply *messages.Reply, failure error) {
	switch {
	case !a.over.Swap(true):
		a.reply, a.failure = reply, failure
		close(a.done)
	case reply != nil && !a.extends:
		for _, delivery := range reply.Deliveries {
			// If this fails, the lock lapses by itself.
			release, _ := messages.Encode(messages.Rollback{Tx: delivery.Tx, Release: true})
			_ = c.link.conn.Publish(c.subject(messages.VerbRollback), release)
		}
	}
}
