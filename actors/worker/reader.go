package worker

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/verdict"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// reader runs turns, one after another.
type reader struct {
	*loop
	env environment
	// committing ends with the loop's calling. Hundreds of readers would contend for the channel of that.
	committing context.Context
	lease      lease
	// buffer holds the operations of each turn.
	buffer  []messages.Op
	passage passage
	// continuedTx is the token of the delivery that [Tx.Continue] has last asked for.
	continuedTx string
	// verdict is filled through turnValues, from which each turn has its context.
	verdict    verdict.Slot
	turnValues context.Context
}

// runReader works on a delivery, and on those that the loop offers, until none has come for a while.
func (l *loop) runReader(first []messages.Delivery) {
	r := &reader{loop: l}
	r.turnValues = r.verdict.Attach(l.values)
	r.env = environment{
		service: l.client.Name(), broker: l.client.Broker(),
		outside: r, logger: l.logger, spans: spans{tracer: l.tracer},
	}
	committing, cancel := context.WithCancel(l.calling)
	defer cancel()
	r.committing = committing
	idle := time.NewTimer(readerIdle)
	defer idle.Stop()
	for next := first; ; {
		r.work(next)
		idle.Reset(readerIdle)
		select {
		case next = <-l.offers:
		case <-idle.C:
			return
		case <-l.stopping.Done():
			return
		}
	}
}

// work takes a delivery, and each that a commit brings.
func (r *reader) work(next []messages.Delivery) {
	defer r.signalRoom()
	defer r.busy.Add(-1)
	r.leases.add(&r.lease)
	defer r.leases.remove(&r.lease)
	for len(next) > 0 {
		if r.stopping.Err() != nil {
			r.rollBack(messages.Rollback{Tx: next[0].Tx, Release: true})
			return
		}
		r.deliveries.Add(1)
		next = r.take(next[0])
	}
}

// take sees a delivery through to a commit or a rollback, and returns the next, if any.
func (r *reader) take(delivery messages.Delivery) []messages.Delivery {
	ctx, cancel := context.WithCancelCause(r.turnValues)
	defer cancel(nil)
	began := time.Now()
	r.lease.begin(delivery.Tx, began, cancel)
	if r.leases.stopped.Load() {
		cancel(ErrStopped)
	}
	defer r.lease.end()
	ctx = r.env.spans.start(ctx, r.client, &delivery)
	defer r.env.spans.end()
	received := len(delivery.Messages)
	collided := newRound(&delivery)
	// A run that builds on a write which then fails would have to be repeated.
	readsStored := delivery.Rated
	runsAgain := 0
	for {
		r.passage = passage{readsStored: readsStored}
		tx := &Tx{
			Ops:       r.client.OpsIn(ctx, r.buffer),
			Delivery:  delivery,
			env:       &r.env,
			time:      r.timeOf(&delivery),
			continued: delivery.Tx == r.continuedTx,
		}
		if !r.listsEndpoints {
			tx.setEndpointsAside()
		}
		next, refused, err := r.turn(ctx, tx, received)
		finalErr := r.verdict.Take()
		switch {
		case err == nil:
			return next
		case ctx.Err() != nil:
			r.release(tx, context.Cause(ctx), 0)
		case errors.Is(err, ErrRunAgain) && (r.stopping.Err() != nil || comesAgainByRate(tx)):
			r.release(tx, err, 0)
		case errors.Is(err, ErrRunAgain) && runsAgain < maxRunsAgain && !delivery.Rated:
			runsAgain++
			continue
		case r.passage.misled && errors.Is(err, messages.Conflict):
			continue
		case refused && (errors.Is(err, messages.Conflict) || errors.Is(err, messages.GroupLocked)):
			if r.collide(tx, err, &collided) {
				continue
			}
		case errors.Is(err, messages.LockLost) && (refused || errors.Is(tx.err, messages.LockLost)):
			r.release(tx, err, 0)
		case refused && isTrouble(err):
			r.release(tx, err, troublePause)
		case r.passage.follows != nil:
			// Only a failure on what is really stored may count, or be told to anyone.
			readsStored = true
			continue
		case finalErr != nil:
			r.countAttempt(tx, finalErr, refused)
		case len(delivery.Messages) > 1 && tx.taken != 1:
			// The broker blames the first message, so the one at fault has to become the first.
			if tx.taken == 0 || refused || errors.Is(err, client.ErrUnknownFields) {
				delivery.Messages = delivery.Messages[:len(delivery.Messages)/2]
			} else {
				delivery.Messages = delivery.Messages[:tx.taken-1]
			}
			continue
		case errors.Is(err, ErrNotForMe):
			r.decline(tx, err, began)
		case errors.Is(err, client.ErrUnknownFields):
			r.decline(tx, NotForMe(err), began)
		default:
			r.countAttempt(tx, err, refused)
		}
		return nil
	}
}

// timeOf returns the time of a turn. A fork sends its own, since that stands until it is advanced.
func (r *reader) timeOf(delivery *messages.Delivery) time.Time {
	if delivery.Now != nil && !r.ownClock {
		return *delivery.Now
	}
	return r.now()
}

// countAttempt tells of a turn that has failed, and rolls it back.
func (r *reader) countAttempt(tx *Tx, err error, refused bool) {
	first := &tx.Delivery.Messages[0]
	tx.Logger().Warn("turn failed", "type", first.Type, "dialog", first.Dialog, "attempt", first.Attempt,
		"error", messages.ForLog(err), "see", "parley why SERVICE GROUP")
	for _, notify := range r.onFailure {
		notify(Failure{Service: tx.Service(), Group: tx.Group(), Type: first.Type, Attempt: first.Attempt, Err: err})
	}
	rollback := rollbackFor(tx, err)
	if refused {
		rollback.Refused = checksum(withoutTraces(r.buffer))
	}
	r.env.spans.outcome.Position = r.rollBack(rollback)
}

// isTrouble reports whether a commit failed for a reason that is not its turn's.
func isTrouble(err error) bool {
	if errors.Is(err, messages.Internal) {
		return false
	}
	return errors.Is(err, messages.Full) || errors.Is(err, client.ErrNoBroker) ||
		errors.Is(err, client.ErrOutcomeUnknown) || errors.Is(err, client.ErrClosed)
}

// turn runs the handler once, and commits. Refused tells that the error is the commit's.
func (r *reader) turn(ctx context.Context, tx *Tx, received int) (next []messages.Delivery, refused bool, err error) {
	if r.shared != nil {
		if err := r.shared.enter(ctx); err != nil {
			return nil, false, err
		}
	}
	if r.turnTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.turnTimeout)
		defer cancel()
	}
	err = r.runHandler(ctx, tx)
	if tx.usedEndpoints {
		r.endpointsUsedAt.Store(r.deliveries.Load())
	}
	var reply messages.Reply
	if err == nil {
		reply, err = r.commit(tx, received)
		refused = err != nil
	} else {
		r.leaveGate(tx)
	}
	r.env.spans.outcome = SpanEnd{Position: reply.Position, Err: err}
	r.continuedTx = ""
	if tx.continuesAt != nil && len(reply.Deliveries) > 0 {
		r.continuedTx = reply.Deliveries[0].Tx
	}
	r.passage.gate = nil
	r.passage.over = true
	if refused {
		r.gates.noteRefusal(tx.ops(), err)
	}
	if panicked := tx.runFinalizers(reply, err); panicked != nil {
		tx.Logger().Error("a function given to Finally panicked", "error", messages.ForLog(panicked))
	}
	// A turn that was wrongly kept must not write into the next.
	r.buffer = tx.ops()
	tx.Ops = client.Ops{}
	return reply.Deliveries, refused, err
}

func (r *reader) runHandler(ctx context.Context, tx *Tx) error {
	if r.shared != nil {
		defer r.shared.leave()
	}
	return tx.run(ctx, r.handler)
}

func (r *reader) commit(tx *Tx, received int) (messages.Reply, error) {
	commit := messages.Commit{Tx: tx.Delivery.Tx, Ops: tx.ops(), Now: tx.timeUsed(), Quiet: !tx.needsResults()}
	if tx.finished < received {
		commit.Consume = &tx.finished
	}
	if r.stopping.Err() == nil && r.room() >= 0 {
		commit.Next = r.receiveAfter(tx)
	}
	if r.passage.gate != nil {
		return r.commitInChain(tx, commit)
	}
	return r.client.Commit(r.committing, commit)
}

// release lets a group go and counts no attempt. The reader sits out the delay, so that a drain
// does not end before the group is back.
func (r *reader) release(tx *Tx, reason error, delay time.Duration) {
	tx.Logger().Warn("turn abandoned; its message will come again", "error", messages.ForLog(reason))
	r.letGo(tx, reason, delay)
	background.Pause(r.stopping, delay)
}

func (r *reader) letGo(tx *Tx, reason error, delay time.Duration) {
	r.rollBack(messages.Rollback{
		Tx: tx.Delivery.Tx, Release: true, Reason: reason.Error(), Delay: new(messages.Duration(delay)),
	})
}

// rollBack returns the position that the journal then has, or 0 if it fails.
func (r *reader) rollBack(rollback messages.Rollback) uint64 {
	reply, err := r.client.RollbackWithReply(r.calling, rollback)
	if errors.Is(err, messages.TooLarge) {
		// Long keys under a small max_payload must not keep the attempt from counting.
		rollback.Reads = nil
		reply, err = r.client.RollbackWithReply(r.calling, rollback)
	}
	if err != nil && !errors.Is(err, messages.LockLost) {
		r.logger.Warn("cannot roll back; the lock will lapse", "error", err)
	}
	return reply.Position
}

func (r *reader) endpoints(ctx context.Context, held *messages.Delivery) (messages.Delivery, error) {
	return lookAtHeld(ctx, r.client, held, messages.Receive{Endpoints: true, LockFor: r.next.LockFor})
}
