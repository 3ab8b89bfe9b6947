// Package runs is the stored form of a durable function's run, for programs that look at one. Package
// durable writes it.
//
// A run is a group. The group's state is a [State], and each of its records a [Record]. [Timeline] puts the
// records together by step.
package runs

import (
	"time"

	"github.com/parley/parley/messages"
)

// Format is the [State.Format] that this release writes, and the highest that it runs.
const Format = 1

// The types of the messages that a run knows. Any other is a signal.
const (
	// TypeStart starts the run with its body as the input, and so does [messages.DefaultType]. If the run
	// exists, it is taken as [TypeAwait].
	TypeStart = "start"
	// TypeAwait asks for the result of a run that has been started.
	TypeAwait = "await"
	// TypeCancel cancels the run. Its body may be a reason.
	TypeCancel = "cancel"
	// TypeResult answers a start or an await with the function's result.
	TypeResult = "result"
	// TypeAccepted answers a signal or a cancel that came on a dialog.
	TypeAccepted = "accepted"
)

// The codes of errors that the function has not chosen itself.
const (
	// CodeBadInput is for an input or a signal that does not decode.
	CodeBadInput int64 = 400
	// CodeNoRun answers an await for a run that has not been started, or is no longer kept.
	CodeNoRun int64 = 404
	// CodeEnded answers a signal or a cancel for a run that has ended.
	CodeEnded int64 = 410
	// CodeTooLarge is for an input, a signal or an answer that is too long or too deep to be recorded.
	CodeTooLarge int64 = 413
	// CodeTooManyCallers refuses a caller beyond [messages.MaxRunCallers].
	CodeTooManyCallers int64 = 429
	// CodeCancelled is that of a cancelled run, and ends the calls that it had open.
	CodeCancelled int64 = 499
	// CodeFailed is that of an error without a code.
	CodeFailed int64 = 500
	// CodeWrongAnswer is for a call that was answered with another type than was asked for, or not at all.
	CodeWrongAnswer int64 = 502
	// CodeTimeout is for an attempt or a call that has outlasted its timeout.
	CodeTimeout int64 = 504
)

// CancelledText starts the error of a cancelled run. The reason, if one was given, follows after a colon.
const CancelledText = "the run is cancelled"

// Status is how far a run or one of its steps has got.
type Status string

// The statuses of a run.
const (
	// Pending has had a signal or a cancel, but no start.
	Pending Status = "pending"
	Running Status = "running"
	// Waiting waits for what [State.Waiting] names.
	Waiting Status = "waiting"
	// Undoing runs its compensations, and will end as failed or cancelled.
	Undoing Status = "undoing"

	Done      Status = "done"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// The statuses of a step, beside [Done], [Failed] and [Cancelled].
const (
	// Open awaits its outcome. An open undo has not been needed so far.
	Open Status = "open"
	// Retrying has failed, and will be tried again.
	Retrying Status = "retrying"
	// Left was still open when its run ended. Only [Timeline] gives it.
	Left Status = "left"
)

// Ended reports whether nothing more will happen.
func (s Status) Ended() bool { return s == Done || s == Failed || s == Cancelled || s == Left }

// State is the state of a run's group. A service's indexes can name its fields, such as /status and
// /progress/stage.
type State struct {
	// Format also tells a run from any other group.
	Format int    `json:"durable"`
	Status Status `json:"status"`
	// Instance is the id of the message that started it. A later run of the same name has another.
	Instance string `json:"instance,omitzero"`
	// Version is the highest version of the function that has worked on it.
	Version   int       `json:"version,omitzero"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Waiting names the steps that it waits for, or the first few of them.
	Waiting []string `json:"waiting,omitempty"`
	// Progress is whatever the function has last reported.
	Progress messages.JSON `json:"progress,omitzero"`
	Result   messages.JSON `json:"result,omitzero"`
	// Error is why it is undoing, has failed or was cancelled.
	Error *Error `json:"error,omitzero"`
	// UndoFailed counts the compensations that have failed for good.
	UndoFailed int `json:"undo_failed,omitzero"`
	// Callers are the handles of the dialogs that await its result.
	Callers []string `json:"callers,omitempty"`
	// Parent is the one of them that started it, if that is a service's. A cancel on it cancels the run.
	Parent string `json:"parent,omitzero"`
}

// ParseState reads a group's state. It reports false if the group is not a run.
func ParseState(value messages.JSON) (state State, isRun bool) {
	if messages.Decode(value, &state) != nil || state.Format < 1 || state.Status == "" {
		return State{}, false
	}
	return state, true
}

// Error is a failure as it is recorded.
type Error struct {
	// Code is below 0 for an error of the broker's, as in [messages.DialogError].
	Code int64 `json:"code"`
	// Step names the one that failed, if any.
	Step string `json:"step,omitzero"`
	Text string `json:"text"`
}

func (e *Error) Error() string {
	if e.Step == "" {
		return e.Text
	}
	return e.Step + ": " + e.Text
}

// Redacted is for [messages.ForLog], since the text may quote a body.
func (e *Error) Redacted() string {
	return (&Error{Step: e.Step, Text: messages.Withheld}).Error()
}
