package worker

import (
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/parley/parley/messages"
)

var (
	// ErrStopped is why a handler's context is cancelled when it outlasts [StopTimeout].
	ErrStopped = errors.New("the worker is stopping")
	// ErrUnhandled fails a turn whose message has no handler.
	ErrUnhandled = errors.New("no handler")
)

// RetryAfter fails a turn, and has its message come again after this delay in place of the
// service's. It counts as an attempt: to wait without failing, set a timer.
func RetryAfter(delay time.Duration, reason error) error {
	return &verdictError{reason: reason, delay: new(min(messages.Duration(max(0, delay)), messages.MaxDuration))}
}

// GiveUp fails a turn for good. The service's on_poison applies now, whatever attempts are left.
func GiveUp(reason error) error { return &verdictError{reason: reason, giveUp: true} }

type verdictError struct {
	reason error
	delay  *messages.Duration
	giveUp bool
}

func (e *verdictError) Unwrap() error { return e.reason }

func (e *verdictError) Error() string {
	if e.reason == nil {
		return "the handler gave no reason"
	}
	return e.reason.Error()
}

// PanicError is the error of a turn whose handler panicked.
type PanicError struct {
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", e.Value, e.Stack) }

// Recover turns a panic into a [PanicError]. The worker does that for its handlers; one that works
// on another goroutine has to defer it there.
func Recover(err *error) {
	if value := recover(); value != nil {
		*err = &PanicError{Value: value, Stack: debug.Stack()}
	}
}

// rollbackFor returns the rollback that a failed turn asks for.
func rollbackFor(tx *Tx, failure error) messages.Rollback {
	rollback := messages.Rollback{Tx: tx.Delivery.Tx, Reason: failure.Error(), Now: tx.timeUsed()}
	for _, read := range tx.reads[:min(len(tx.reads), messages.MaxRollbackReads)] {
		rollback.Reads = append(rollback.Reads, messages.KeyRead{Key: read.Key, Global: read.Global, Version: read.Version})
	}
	if verdict, ok := errors.AsType[*verdictError](failure); ok {
		rollback.Delay, rollback.GiveUp = verdict.delay, verdict.giveUp
	}
	return rollback
}
