package durable

import (
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

var (
	// ErrCancelled is what a cancelled run gets in place of any step or wait that has no outcome yet. The
	// function should return it. Its compensations then run, whatever it returns.
	ErrCancelled = errors.New(runs.CancelledText)
	// ErrEvicted is what durable calls return to deferred functions while a run is dropped from memory.
	ErrEvicted = errors.New("the run is being dropped from memory, and will go on later")
	// ErrNotDeterministic fails a turn under [Forgetting], if the function asks for something else than before.
	ErrNotDeterministic = errors.New("the function is not deterministic")
)

// Error is the failure of a step, a call or a run. Only its code and text are recorded, so the function gets
// this in place of the error that a step has returned. Tell failures apart by [Fail] and [Code].
type Error = runs.Error

// Fail returns an error with a code above 0. From a step it ends the retries. From the function it reaches
// the run's callers with that code.
func Fail(code int64, text string) error { return &Error{Code: code, Text: text} }

// Code returns the code of the [Error] in an error's chain, or 0 if there is none.
func Code(err error) int64 {
	if coded, is := errors.AsType[*Error](err); is {
		return coded.Code
	}
	return 0
}

// RetryAfter fails a step's attempt, and has the next one made after this delay in place of the [Backoff].
func RetryAfter(delay time.Duration, reason error) error {
	return &delayedError{reason: reason, delay: delay}
}

type delayedError struct {
	reason error
	delay  time.Duration
}

func (e *delayedError) Error() string { return fmt.Sprint(e.reason) }
func (e *delayedError) Unwrap() error { return e.reason }

// conflictMark starts the text of a [ConflictError].
const conflictMark = "conflict at "

// ConflictError tells that a run's records and the function's code cannot be reconciled. The run is offered to the
// service's workers ten times, since one may have other code. Then it is parked, and goes on when it is resumed
// under code that fits.
type ConflictError struct {
	Step string
	// Occurrence counts the earlier steps of that name.
	Occurrence int
	// Recorded and Asked describe what the records have, and what the code wants.
	Recorded, Asked string
}

func (e *ConflictError) Error() string {
	return conflictMark + fmt.Sprintf("%s: the run has recorded %s, but the code asks for %s",
		describeName(e.Step, e.Occurrence), e.Recorded, e.Asked)
}

func describeName(name string, occurrence int) string {
	if occurrence == 0 {
		return messages.Quote(name)
	}
	return fmt.Sprintf("%s (occurrence %d)", messages.Quote(name), occurrence+1)
}

// recordable returns an error as it is recorded.
func recordable(err error) *Error {
	recorded := Error{Code: runs.CodeFailed, Text: err.Error()}
	if coded, is := errors.AsType[*Error](err); is {
		if coded.Error() == recorded.Text {
			recorded.Step = coded.Step
			recorded.Text = coded.Text
		}
		if coded.Code > 0 {
			recorded.Code = coded.Code
		}
	}
	recorded.Step = messages.Clip(recorded.Step, messages.MaxNameBytes)
	recorded.Text = messages.Clip(recorded.Text, messages.MaxReasonBytes)
	return &recorded
}
