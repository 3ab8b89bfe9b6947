package worker

import (
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
)

var (
	// ErrStopped is why a handler's context is cancelled when it outlasts [StopTimeout].
	ErrStopped = errors.New("the worker is stopping")
	// ErrUnhandled fails a turn whose message has no handler.
	ErrUnhandled = errors.New("no handler")
	// ErrNotForMe is matched by the error of [NotForMe].
	ErrNotForMe = errors.New("left to another worker")
	// ErrRunAgain in a handler's error has the turn run again at once, and counts no attempt. It is for a
	// failure that is not the message's. The ninth in a row counts as any other error does.
	ErrRunAgain = errors.New("the turn has to run again")
)

const maxRunsAgain = 8

// NotForMe leaves a turn to another worker of the service, such as a newer one. Nothing is committed
// and no attempt is counted, so the group waits until one takes it; parley why tells the reason.
// It is offered again after a delay that grows from 50 ms to 10 s.
func NotForMe(reason error) error {
	return fmt.Errorf("%w: %w", ErrNotForMe, &verdictError{reason: reason})
}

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

// Failure is a turn that has failed and counts as an attempt. See [OnFailure].
type Failure struct {
	Service, Group string
	// Type and Attempt are those of the message at fault.
	Type    string
	Attempt int
	// Err may quote a body or a value; [messages.ForLog] leaves that out.
	Err error
}

func (f Failure) String() string {
	return fmt.Sprintf("service %q, group %q, attempt %d at %q: %v", f.Service, f.Group, f.Attempt, f.Type, f.Err)
}

// rollbackFor returns the rollback that a failed turn asks for.
func rollbackFor(tx *Tx, failure error) messages.Rollback {
	rollback := messages.Rollback{Tx: tx.Delivery.Tx, Reason: failure.Error(), Now: tx.timeUsed()}
	for _, read := range tx.reads[:min(len(tx.reads), messages.MaxRollbackReads)] {
		keyRead := messages.KeyRead{Key: read.Key, Global: read.Global, Version: read.Version}
		rollback.Reads = append(rollback.Reads, keyRead)
	}
	if verdict, ok := errors.AsType[*verdictError](failure); ok {
		rollback.Delay = verdict.delay
		rollback.GiveUp = verdict.giveUp
	}
	return rollback
}
