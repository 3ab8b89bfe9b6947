package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/messages"
)

// encodedRequest is a request of the API, encoded once for all its attempts.
type encodedRequest struct {
	verb   messages.Verb
	data   []byte
	weight int
	// slot is the id that the client gave it, if any.
	slot    messages.Identity
	changes bool
	wait    time.Duration
	// extends marks a receive whose delivery belongs to a transaction that the caller still holds.
	extends bool
	// unbatched keeps it out of batches.
	unbatched bool
}

// attempt is one sending of a request.
type attempt struct {
	encodedRequest
	// over is set by whichever comes first: an outcome, or the caller's giving up.
	over atomic.Bool
	// done is signalled once the fields below are set.
	done    chan struct{}
	sent    time.Time
	reply   messages.Reply
	failure error
}

// spareAttempts are those whose caller has had their reply. Nothing else can still point to them.
var spareAttempts = sync.Pool{New: func() any { return newAttempt(encodedRequest{}) }}

func newAttempt(request encodedRequest) *attempt {
	return &attempt{encodedRequest: request, done: make(chan struct{}, 1)}
}

func (a *attempt) recycle() {
	*a = attempt{encodedRequest: encodedRequest{data: a.data[:0]}, done: a.done}
	spareAttempts.Put(a)
}

// prepare returns the first attempt of a request.
func (c *Client) prepare(ctx context.Context, request *messages.Request) (*attempt, error) {
	if c.invalid != nil || ctx.Err() != nil {
		return nil, errors.Join(c.invalid, context.Cause(ctx))
	}
	if refusal := request.CheckOneVerb(); refusal != nil {
		return nil, refusal
	}
	a, _ := spareAttempts.Get().(*attempt)
	a.weight = request.Weight()
	// The caller's request is left as it is.
	identified := *request
	switch {
	case request.Commit != nil:
		commit := *request.Commit
		c.identify(&a.encodedRequest, &commit.Identity)
		identified.Commit = &commit
	case request.State != nil:
		state := *request.State
		if command, _ := messages.ParseCommand(string(state.Command)); command.Writes() {
			c.identify(&a.encodedRequest, &state.Identity)
		}
		identified.State = &state
	case request.Receive != nil:
		a.wait = time.Duration(min(request.Receive.Wait, messages.MaxWait))
		a.extends = request.Receive.Tx != ""
		a.unbatched = a.wait != 0
	}
	a.verb = request.Verb()
	if !c.link.speaksJSON {
		a.data = messages.AppendBinaryRequest(a.data, &identified)
		return a, nil
	}
	var err error
	a.data, err = encodeJSON(&identified)
	if err != nil {
		c.slots.put(a.slot)
		return nil, unencodable(err)
	}
	return a, nil
}

// encodeJSON encodes copies, so that no binary request has to move to the heap for its sake.
func encodeJSON(request *messages.Request) ([]byte, error) {
	switch {
	case request.Commit != nil:
		return messages.EncodeFrequent(new(*request.Commit))
	case request.State != nil:
		return messages.EncodeFrequent(new(*request.State))
	case request.Receive != nil:
		return messages.EncodeFrequent(new(*request.Receive))
	case request.Rollback != nil:
		return messages.EncodeFrequent(new(*request.Rollback))
	default:
		return messages.EncodeFrequent(new(*request.Renew))
	}
}

func unencodable(err error) error {
	return messages.BadRequest.Errorf("the request is not valid JSON: %v", err)
}

// identify makes a change safe to send again.
func (c *Client) identify(change *encodedRequest, identity *messages.Identity) {
	change.changes = true
	if identity.ID == "" {
		change.slot = c.slots.take()
		*identity = change.slot
	}
}

// await reports false if the context ends before the attempt has an outcome.
func (a *attempt) await(ctx context.Context) bool {
	// Most of a batch's outcomes are there by the time that they are looked at.
	if !a.over.Load() {
		select {
		case <-a.done:
			return true
		case <-ctx.Done():
			if !a.over.Swap(true) {
				return false
			}
		}
	}
	<-a.done
	return true
}

// foundNothingAtOnce is true of a receive that does not wait, and was answered with no delivery.
func (a *attempt) foundNothingAtOnce() bool {
	return a.verb == messages.VerbReceive && a.wait == 0 && a.reply.Error == nil && len(a.reply.Deliveries) == 0
}

// finish sees a request through, from its first attempt. A refusal is also in the reply.
func (c *Client) finish(ctx context.Context, a *attempt) (messages.Reply, error) {
	defer c.slots.put(a.slot)
	retrying := retry{link: c.link, changes: a.changes}
	for {
		if !a.await(ctx) {
			retrying.doubt(time.Now())
			return messages.Reply{}, retrying.giveUp(context.Cause(ctx))
		}
		failure := a.failure
		switch {
		case failure != nil:
		case a.foundNothingAtOnce() && retrying.isInDoubt():
			// An earlier attempt may have held the groups. Its late answer came first, and released them.
			retrying.doubtSince = time.Time{}
			a = newAttempt(a.encodedRequest)
			c.batcher.submit(a)
			continue
		case a.reply.Error == nil:
			reply := a.reply
			a.recycle()
			return reply, nil
		case a.verb == messages.VerbRollback && a.reply.Error.Code == messages.LockLost && retrying.isInDoubt():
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
		a = newAttempt(a.encodedRequest)
		// A batch's reply may have had no room for it.
		a.unbatched = a.unbatched || errors.Is(failure, messages.Busy)
		c.batcher.submit(a)
	}
}

// settle gives an attempt its outcome. If nobody awaits it any more, its groups are set free.
func (c *Client) settle(a *attempt, sent time.Time, reply *messages.Reply, failure error) {
	switch {
	case !a.over.Swap(true):
		a.sent = sent
		a.reply = *reply
		a.failure = failure
		a.done <- struct{}{}
	case !a.extends:
		for _, delivery := range reply.Deliveries {
			// If this fails, the lock lapses by itself.
			release, _ := messages.Encode(messages.Rollback{Tx: delivery.Tx, Release: true})
			_ = c.link.conn.Publish(c.subject(messages.VerbRollback), release)
		}
	}
}
