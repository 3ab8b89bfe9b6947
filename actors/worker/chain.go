package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	// maxChain is the most commits in a chain.
	maxChain = 256
	// maxGathering is how long its first commit waits for the others. Whatever another process writes to
	// the key in that time undoes the whole chain.
	maxGathering = 2 * time.Millisecond
)

// chain is the commits of turns that passed a [gate] one after another, and that go to the broker
// together, to share one disk write. Each turn has read what those before it wrote, and its commit
// holds only if the key has that value. So the order, too, only saves work.
type chain struct {
	// written has the value that the turns have given each key. Only the gate's holder uses it.
	written map[keyID]writtenValue

	mutex    sync.Mutex
	requests []messages.Request
	// closed is closed when no more may join, and answered when the fields below are set.
	closed, answered chan struct{}

	replies []messages.Reply
	errors  []error
}

// writtenValue is what a commit will leave in a key: nil if it removes it. It is not known if the turn
// staged a command without reading the key.
type writtenValue struct {
	value messages.JSON
	known bool
}

func newChain() *chain {
	return &chain{written: map[keyID]writtenValue{}, closed: make(chan struct{}), answered: make(chan struct{})}
}

// join adds a commit unless the chain is closed, and returns its place.
func (c *chain) join(commit *messages.Commit) (place int, joined bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if !c.isOpen() {
		return 0, false
	}
	c.requests = append(c.requests, messages.Request{Commit: commit})
	return len(c.requests) - 1, true
}

func (c *chain) isOpen() bool {
	select {
	case <-c.closed:
		return false
	default:
		return true
	}
}

func (c *chain) close() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isOpen() {
		close(c.closed)
	}
}

// send is for the turn that began the chain. It waits for the others first.
func (c *chain) send(ctx context.Context, through *client.Client) {
	defer close(c.answered)
	if c.isOpen() {
		select {
		case <-c.closed:
		case <-time.After(maxGathering):
			c.close()
		}
	}
	c.replies = make([]messages.Reply, len(c.requests))
	c.errors = make([]error, len(c.requests))
	replies, err := through.Batch(ctx, c.requests)
	copy(c.replies, replies)
	for i, reply := range c.replies {
		switch {
		case reply.Error != nil:
			c.errors[i] = reply.Error
		case err == nil || reply.Position != 0:
		case errors.Is(err, client.ErrOutcomeUnknown) || len(c.requests) == 1:
			c.errors[i] = err
		default:
			// It has not taken effect, but the error may be another commit's.
			c.replies[i], c.errors[i] = through.Commit(ctx, *c.requests[i].Commit)
		}
	}
}

// finish has the chain sent now, and waits for its answer.
func (c *chain) finish(ctx context.Context) error {
	c.close()
	select {
	case <-c.answered:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// failedBefore reports whether one of the first commits of an answered chain has failed.
func (c *chain) failedBefore(place int) bool {
	return slices.ContainsFunc(c.errors[:place], func(err error) bool { return err != nil })
}

// failed reports whether any has.
func (c *chain) failed() bool { return c.failedBefore(len(c.errors)) }
