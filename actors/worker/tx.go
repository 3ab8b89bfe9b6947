package worker

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Handler runs a turn: it reads the delivery and adds operations. It is called from many readers at
// once, each with another group.
//
// If it returns nil, the operations are committed and the messages consumed. A dialog that has
// brought parley/end or parley/error is ended in the same commit, unless the handler has ended it.
type Handler interface {
	Handle(ctx context.Context, tx *Tx) error
}

// HandlerFunc makes a function a [Handler].
type HandlerFunc func(ctx context.Context, tx *Tx) error

// Handle calls the function.
func (f HandlerFunc) Handle(ctx context.Context, tx *Tx) error { return f(ctx, tx) }

// Tx is a turn without types: a delivery, and the operations that will be committed with it. It is
// not safe for concurrent use, and must not be kept once the turn is over.
//
// What it sends, posts and publishes carries [Tx.Trace], unless it has a traceparent of its own. So do
// its timers and ends.
type Tx struct {
	client.Ops
	// Delivery is the group, its state and its messages. A turn may be run again on it, so leave
	// it as it is.
	Delivery messages.Delivery

	env  *environment
	ctx  context.Context
	time time.Time
	// err fails the turn whatever the handler returns.
	err error
	// finally has the functions of [Tx.Finally] and [Tx.After], in order.
	finally []finalizer

	// taken counts the messages that Messages has handed out, and finished those that are done with.
	taken, finished int
	// continuesAt is set by [Tx.Continue], and continued tells that the turn before has called that.
	continuesAt *int
	continued   bool
	// traced counts the operations that have got their trace headers.
	traced int
	// changes is nil until it is needed.
	changes *changes
	reads   []Read

	// brought are the endpoints that came with the delivery unasked, and broughtAll tells that there are no more.
	brought                   []messages.Endpoint
	broughtAll, usedEndpoints bool
	// timed tells that what the handler has seen depends on time.
	timed bool
}

// environment is what all the turns of a reader have in common.
type environment struct {
	service string
	broker  string
	outside outside
	logger  *slog.Logger
	spans   spans
}

// finalizer is a function given to [Tx.Finally] or to [Tx.After]. One of its fields is set.
type finalizer struct {
	withReply    func(messages.Reply, error)
	withPosition func(uint64, error)
}

// outside is all that a turn can ask beyond its delivery: of the broker, or of a [Recording].
type outside interface {
	// read may give a tentative value if that is all that is needed.
	read(ctx context.Context, key keyID, valueOnly bool) (reading, error)
	// endpoints returns a delivery that lists them.
	endpoints(ctx context.Context, held *messages.Delivery) (messages.Delivery, error)
	// records returns one with a page of them.
	records(ctx context.Context, held *messages.Delivery, from uint64) (messages.Delivery, error)
	limits() messages.Limits
}

// Now returns when the turn began, in UTC. Use it in place of [time.Now], so that tests, forks and
// [Rerun] control it.
func (tx *Tx) Now() time.Time {
	tx.timed = true
	return tx.time.UTC()
}

// timeUsed is what the journal must keep for a rerun. Most turns have none, and send none.
func (tx *Tx) timeUsed() *time.Time {
	if !tx.timed {
		return nil
	}
	return new(tx.time.UTC())
}

// Service returns the name of the service whose turn it is.
func (tx *Tx) Service() string { return tx.env.service }

// Broker returns the one that holds the group, or "" in a [Rerun]. To use a spread service's generated handle or
// group outside its turns, join it to this with [client.JoinName].
func (tx *Tx) Broker() string { return tx.env.broker }

// Group returns the name of the conversation group.
func (tx *Tx) Group() string { return tx.Delivery.Group }

// Logger returns the worker's logger, with the service and the group.
func (tx *Tx) Logger() *slog.Logger { return tx.env.logger.With("group", tx.Delivery.Group) }

// Finally calls done when this run of the handler has its outcome: the commit's reply, or the error
// for which it was not committed. After [client.ErrOutcomeUnknown] it may have been. The process
// may die first, so work that must follow a commit belongs in a message.
func (tx *Tx) Finally(done func(reply messages.Reply, err error)) {
	tx.finally = append(tx.finally, finalizer{withReply: done})
}

// After is [Tx.Finally] for a function that needs only the commit's position. It is quicker, since the
// broker then neither sends nor remembers the results of the operations.
func (tx *Tx) After(done func(position uint64, err error)) {
	tx.finally = append(tx.finally, finalizer{withPosition: done})
}

func (tx *Tx) needsResults() bool {
	return slices.ContainsFunc(tx.finally, func(f finalizer) bool { return f.withReply != nil })
}

// Messages yields the delivery's messages in order. It stops before one that the turn has
// overtaken, by ending or moving its dialog or by changing its timer, so that several messages in a
// turn fare as they would in a turn each. Only those yielded are consumed; a handler that does not
// call it consumes all.
func (tx *Tx) Messages() iter.Seq[*messages.Message] {
	return func(yield func(*messages.Message) bool) {
		for tx.taken < len(tx.Delivery.Messages) {
			tx.finishUpTo(tx.taken)
			message := &tx.Delivery.Messages[tx.taken]
			if tx.taken > 0 && tx.changed().overtake(message) {
				return
			}
			tx.taken++
			if !yield(message) {
				return
			}
		}
	}
}

// run calls a handler and completes the operations. It reaches the broker only through outside.
func (tx *Tx) run(ctx context.Context, handler Handler) (err error) {
	defer Recover(&err)
	tx.ctx = ctx
	if err := handler.Handle(ctx, tx); err != nil || tx.err != nil {
		return cmp.Or(tx.err, err)
	}
	tx.finishMessages()
	return tx.failure()
}

// failure returns what has gone wrong in the calls that return no error.
func (tx *Tx) failure() error {
	_, err := tx.List()
	return cmp.Or(tx.err, err)
}

// finishUpTo does what is owed to the first messages once they have been handled.
func (tx *Tx) finishUpTo(count int) {
	for ; tx.finished < count; tx.finished++ {
		message := &tx.Delivery.Messages[tx.finished]
		endsDialog := message.Type == messages.TypeEnd || message.Type == messages.TypeError
		if endsDialog && !tx.changed().ended[message.Handle] {
			tx.On(message.Handle).End()
		}
		tx.passTraceOn(tx.finished)
	}
}

func (tx *Tx) ops() []messages.Op {
	ops, _ := tx.List() // The error waits for the end of the turn.
	return ops
}

func (tx *Tx) fail(err error) { tx.err = cmp.Or(tx.err, err) }

// runFinalizers calls the functions given to Finally and After, and returns the panic of one, if any.
func (tx *Tx) runFinalizers(reply messages.Reply, failure error) (panicked error) {
	for _, done := range tx.finally {
		func() {
			defer Recover(&panicked)
			if done.withPosition != nil {
				done.withPosition(reply.Position, failure)
			} else {
				done.withReply(reply, failure)
			}
		}()
	}
	return panicked
}
