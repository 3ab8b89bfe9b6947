package durable

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// Attempt is one execution of a step or an undo. It must not be kept.
//
// Through its [worker.Tx] the step may post, publish and use shared state. All that is committed together with
// the step's result, and none of it if the step fails. Any other operation parks the run, and so does one that the
// broker refuses, such as a post to an unknown service.
type Attempt struct {
	*worker.Tx
	// Key is the step's idempotency key, of 32 hexadecimal digits. It is the same at each attempt, and differs
	// for any other step, round or run, even a later run of the same name.
	Key string
	// Number counts from 1. An attempt that was cut short, as by a crash, is repeated under its number.
	Number int
}

// work is the function of a step or an undo.
type work func(ctx context.Context, attempt *Attempt) (result any, err error)

// Step runs a function that has effects, and records its result as JSON. Once that is recorded, the function
// never runs again. If it fails or panics, it is tried again after a [Backoff], until it returns an [Error], such
// as that of [Fail], or has used up its [Attempts]. Step then returns an [Error].
//
// It also takes [Timeout] and [Input].
func Step[T any](
	r *Run, name string, do func(ctx context.Context, attempt *Attempt) (T, error), options ...Option,
) (result T, err error) {
	untyped := func(ctx context.Context, attempt *Attempt) (any, error) { return do(ctx, attempt) }
	s, err := r.step(name, options, untyped)
	if err != nil {
		return result, err
	}
	return valueOf[T](r, s), nil
}

// Do is [Step] for a function that has no result.
func Do(r *Run, name string, do func(ctx context.Context, attempt *Attempt) error, options ...Option) error {
	_, err := r.step(name, options, withoutResult(do))
	return err
}

func withoutResult(do func(context.Context, *Attempt) error) work {
	return func(ctx context.Context, attempt *Attempt) (any, error) { return nil, do(ctx, attempt) }
}

// Value records what a function returns that has no effects but may differ each time, such as a random number or
// a setting.
func Value[T any](r *Run, name string, compute func() T) (value T) {
	if r.enter() != nil {
		return value
	}
	asked := r.ask(runs.KindValue, name, "")
	s := r.awaitRoom(asked)
	if s == nil {
		r.inStep = true
		computed := compute()
		r.inStep = false
		s = r.begin(asked, runs.Record{Value: omitNull(r.encode("the value", name, computed))})
		r.turn.commitBeforeStep()
	}
	return valueOf[T](r, s)
}

// Now is a [Value] with the present time, by the worker's clock.
func Now(r *Run, name string) time.Time {
	return Value(r, name, func() time.Time { return r.turn.now() })
}

func (r *Run) step(name string, options []Option, do work) (*step, error) {
	if err := r.enter(); err != nil {
		return nil, err
	}
	chosen := r.settingsFor(name, options)
	return r.complete(r.ask(runs.KindStep, name, chosen.digest), chosen, do)
}

// complete makes attempts until a step or an undo has ended.
func (r *Run) complete(asked request, chosen *settings, do work) (*step, error) {
	for {
		s := r.find(asked)
		if r.turn.search != nil {
			s = r.passOver(s)
		}
		switch t := r.turn; {
		case s != nil && s.status.Ended():
			return s, r.outcome(s)
		case asked.kind == runs.KindStep && r.history.isEnding():
			return nil, r.interrupt()
		case s != nil && s.status == runs.Retrying && !t.isDue(s):
			t.wait.retry = s
			r.awaitOutcome(s)
		case t.check != nil:
			t.check.skip(r, asked, s)
		case !t.mayStep || t.isFull():
			r.awaitNextTurn()
		default:
			r.attempt(asked, s, chosen, do)
		}
	}
}

// attempt runs a step's function once, and records how it went. The step is nil if it has no record yet.
func (r *Run) attempt(asked request, s *step, chosen *settings, do work) {
	t := r.turn
	attempt := &Attempt{Tx: t.tx, Key: r.keyOf(asked), Number: 1}
	if s != nil {
		attempt.Number += s.attempts
	}
	t.commitBeforeStep()
	began := time.Now()
	result, err := r.invoke(asked.id.name, attempt, chosen.timeout, do)
	t.elapsed = time.Since(began)
	switch {
	case t.err != nil:
		r.abort(t.err)
	case err != nil && t.ctx.Err() != nil:
		// The worker is stopping or has lost its lock, which is not the step's failure.
		r.abort(fmt.Errorf("step %s was cut short: %w", messages.Quote(asked.id.name), err))
	}

	record := runs.Record{Retries: attempt.Number - 1, Took: messages.Duration(t.elapsed.Truncate(time.Millisecond))}
	delay, isRetried := chosen.retryDelay(attempt.Number, err)
	switch {
	case err == nil && result != nil:
		record.Value = omitNull(r.encode("the result of the step", asked.id.name, result))
	case isRetried:
		record.Status = runs.Retrying
		record.Until = t.now().Add(delay)
	case err != nil:
		record.Status = runs.Failed
	}
	if err != nil {
		record.Error = stepError(err)
		t.tx.Logger().Warn("step failed", "step", asked.id.name, "attempt", attempt.Number, "retried", isRetried,
			"error", messages.ForLog(err), "see", "parley why SERVICE GROUP")
	}
	if s == nil {
		s = r.begin(asked, record)
	} else {
		r.cancelTimer(s)
		r.update(s, record)
	}
	t.attempted = s
	if t.tx.Delivery.Messages[0].Attempt > 1 {
		// What follows the step may be why the last commit was refused.
		t.sealAttempt()
	}
	if isRetried {
		// A failed turn would keep its message ahead of a cancel, so the failure is committed, with a timer.
		t.ops.SetTimer(s.tag(), delay)
	} else if r.trail != nil {
		r.awaitNextTurn()
	}
}

// errTimeout is why an attempt's context ends at its [Timeout].
var errTimeout = errors.New("the attempt has timed out")

// invoke calls a step's function under its span and its timeout.
func (r *Run) invoke(name string, attempt *Attempt, timeout time.Duration, do work) (result any, err error) {
	t := r.turn
	ctx, endSpan := t.tx.StartStep(t.ctx, name, attempt.Number)
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimeout)
		defer cancel()
	}
	before := len(t.list())
	r.inStep = true
	err = t.tx.Try(func() (err error) {
		defer worker.Recover(&err)
		result, err = do(ctx, attempt)
		return err
	})
	r.inStep = false
	if err != nil && errors.Is(context.Cause(ctx), errTimeout) {
		err = fmt.Errorf("%w after %s: %w", errTimeout, timeout, err)
	}
	endSpan(err)
	t.stepOps = opRange{from: before, before: len(t.list())}
	for _, op := range t.list()[before:] {
		if op.Kind != messages.OpPost && op.Kind != messages.OpPublish && op.Kind != messages.OpState {
			const rule = "step %s has used the operation %s, but may only post, publish and use shared state"
			t.fail(worker.GiveUp(fmt.Errorf(rule, messages.Quote(name), op.Kind)))
		}
		t.bytes += len(op.Bytes()) + len(op.Value)
	}
	return result, err
}

// retryDelay tells whether an attempt's outcome calls for another, and when.
func (s *settings) retryDelay(attempt int, err error) (delay time.Duration, isRetried bool) {
	if err == nil || s.attempts > 0 && attempt >= s.attempts {
		return 0, false
	}
	if delayed, is := errors.AsType[*delayedError](err); is {
		return bounded(delayed.delay), true
	}
	if _, isFinal := errors.AsType[*Error](err); isFinal {
		return 0, false
	}
	return bounded(s.delayAfter(attempt)), true
}

// stepError returns an attempt's error as it is recorded, where the record names the step.
func stepError(err error) *Error {
	recorded := &Error{Code: recordable(err).Code, Text: messages.Clip(err.Error(), messages.MaxReasonBytes)}
	if errors.Is(err, errTimeout) && Code(err) == 0 {
		recorded.Code = runs.CodeTimeout
	}
	return recorded
}

// keyOf rests on names and not on the numbers of records, which an attempt that is cut short has yet to get.
// Changing it would repeat the effects of the steps that are under way at an upgrade.
func (r *Run) keyOf(asked request) string {
	text := append(make([]byte, 0, 128), r.state.Instance...)
	text = appendID(text, asked.id)
	for round := asked.scope; round.loop != nil; round = round.parent {
		text = appendID(text, round.loop.id)
		text = binary.AppendUvarint(text, round.round)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}

func appendID(text []byte, id stepID) []byte {
	text = append(text, 0)
	text = append(text, id.family...)
	text = append(text, 0)
	text = binary.AppendUvarint(text, uint64(len(id.name)))
	text = append(text, id.name...)
	return binary.AppendVarint(text, int64(id.occurrence))
}
