package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

var (
	// ErrNoBroker means that no broker was there to take a request.
	ErrNoBroker = errors.New("no Parley broker is answering")
	// ErrOutcomeUnknown means that a change was sent and never answered, so it may or may not have
	// taken effect.
	ErrOutcomeUnknown = errors.New("the change may or may not have taken effect")
	// ErrClosed means that the client or its connection has been closed.
	ErrClosed = errors.New("the client is closed")
	// ErrOldBroker means that the broker is of an earlier release than the client, and cannot read its requests.
	ErrOldBroker = errors.New("the broker is older than this client; upgrade the broker first")

	errUnanswered = errors.New("the broker did not answer")
)

const (
	firstPause = 2 * time.Millisecond
	lastPause  = 100 * time.Millisecond
	// retryWindow ends well before the broker forgets an id, after which a repeat would run again.
	retryWindow = messages.IDWindow - time.Minute
)

// inDoubtError marks a failure that says nothing of its request, which had been sent.
type inDoubtError struct{ error }

func (d inDoubtError) Unwrap() error { return d.error }

// retry decides whether, and when, a request is sent again.
type retry struct {
	link *link
	// changes is false for a request that leaves nothing behind.
	changes bool
	// once is for a request that must not be sent again when it may have taken effect.
	once bool
	// trustsRefusals is for a request whose refusal holds for all its attempts, since they have one id.
	trustsRefusals bool

	pause time.Duration
	// doubtSince is when the first attempt that may have taken effect was sent.
	doubtSince time.Time
	faults     int
	last       error
}

// request sends a message that cannot join a batch, as often as it takes, and returns its answer.
// Each attempt may go unanswered for as long as patience.
func (r *retry) request(ctx context.Context, message *nats.Msg, patience time.Duration) (*nats.Msg, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for {
		sent := time.Now()
		var got landing
		select {
		case got = <-r.link.sendInBackground(message, patience):
		case <-ctx.Done():
			r.doubt(sent)
			return nil, r.giveUp(context.Cause(ctx))
		}
		failure := got.failure
		if failure == nil {
			failure = refusalIn(got.answer)
			if failure == nil {
				return got.answer, nil
			}
			isTemporary := errors.Is(failure, messages.Busy) || errors.Is(failure, messages.Internal)
			if r.trustsRefusals && !isTemporary {
				return nil, failure
			}
		}
		if err := r.again(ctx, sent, failure); err != nil {
			return nil, err
		}
	}
}

// doubt notes that an attempt sent at this time may have taken effect.
func (r *retry) doubt(sent time.Time) {
	if !r.isInDoubt() {
		// Without its monotonic part, so that time for which the machine slept counts.
		r.doubtSince = sent.Round(0)
	}
}

// isInDoubt reports whether an attempt may have taken effect.
func (r *retry) isInDoubt() bool { return !r.doubtSince.IsZero() }

// again returns nil when it is time for the next attempt, or else the request's error.
func (r *retry) again(ctx context.Context, sent time.Time, failure error) error {
	const maxFaults = 3
	r.last = failure
	if _, unsure := errors.AsType[inDoubtError](failure); unsure {
		r.doubt(sent)
	}
	switch {
	case errors.Is(failure, ErrNoBroker):
		isImpatient := r.link.impatient || ctx.Value(impatientKey{}) != nil
		if isImpatient && !r.isInDoubt() {
			return failure
		}
	case errors.Is(failure, errUnanswered), errors.Is(failure, messages.Timeout):
		r.doubt(sent)
	case errors.Is(failure, messages.Internal):
		// A fault that comes from the request itself would come again for ever.
		r.doubt(sent)
		r.faults++
		if r.faults == maxFaults {
			return r.giveUp(nil)
		}
	case errors.Is(failure, messages.Busy):
	default:
		return r.giveUp(nil)
	}
	if r.once && r.isInDoubt() {
		return r.giveUp(nil)
	}
	pause(ctx, r.pause)
	r.pause = min(max(2*r.pause, firstPause), lastPause)
	expired := r.changes && r.isInDoubt() && time.Since(r.doubtSince) > retryWindow
	if expired || ctx.Err() != nil {
		return r.giveUp(context.Cause(ctx))
	}
	return nil
}

// giveUp returns the error of a request that has no answer. The reason may be nil.
func (r *retry) giveUp(reason error) error {
	err := r.last
	switch {
	case err == nil:
		err = reason
	case reason != nil:
		err = fmt.Errorf("%w (%w)", err, reason)
	}
	if r.changes && r.isInDoubt() && !errors.Is(err, ErrOutcomeUnknown) {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return err
}

// refusalIn returns the refusal that an answer holds, if it holds one.
func refusalIn(answer *nats.Msg) error {
	if answer.Header.Get(messages.HeaderErrorCode) == "" {
		return nil
	}
	var refusal messages.Refusal
	if err := readReply(answer.Data, &refusal); err != nil || refusal.Error == nil {
		return errors.Join(errors.New(answer.Header.Get(messages.HeaderError)), err)
	}
	return refusal.Error
}
