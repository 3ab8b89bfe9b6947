package runs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// Kind is what a record tells of.
type Kind string

// What a function asks for, by name. Each of these is called a step.
const (
	KindStep    Kind = "step"
	KindUndo    Kind = "undo"
	KindCall    Kind = "call"
	KindSleep   Kind = "sleep"
	KindReceive Kind = "receive"
	KindRace    Kind = "race"
	KindValue   Kind = "value"
	KindLoop    Kind = "loop"
)

// What happens to a run.
const (
	// KindStart has the input as its value.
	KindStart Kind = "start"
	// KindSignal has the message's type as its name, and the body as its value.
	KindSignal Kind = "signal"
	// KindCancel and KindFail have the error for which the run goes on to its compensations.
	KindCancel Kind = "cancel"
	KindFail   Kind = "fail"
)

var kinds = []Kind{
	KindStep, KindUndo, KindCall, KindSleep, KindReceive, KindRace, KindValue, KindLoop,
	KindStart, KindSignal, KindCancel, KindFail,
}

// Record is the value of one of a run's records. It makes sense by itself: each has the kind and the name of
// its step, and the status that the step has from then on.
type Record struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name,omitzero"`
	// Status is left out if it is [Done], as most are. See [Record.Outcome].
	Status Status `json:"status,omitzero"`
	// Of is the number of the step's first record, and 0 in that one. No step has the number 0.
	Of uint64 `json:"of,omitzero"`

	// Occurrence counts the earlier steps of this name in the function, or in this round of its loop.
	Occurrence int `json:"occurrence,omitzero"`
	// In is the number of the first record of the loop that the step is in, or 0.
	In uint64 `json:"in,omitzero"`
	// Input is a digest of what the step was given.
	Input string `json:"input,omitzero"`
	// To is the service that a call has gone to.
	To string `json:"to,omitzero"`
	// Version is that of the function which took the start.
	Version int `json:"version,omitzero"`

	// Retries counts the attempts before the one that the record tells of, and Took is how long that one ran.
	Retries int               `json:"retries,omitzero"`
	Took    messages.Duration `json:"took,omitzero"`
	// Until is when a sleep ends, a call times out, or the next attempt is due.
	Until time.Time `json:"until,omitzero"`
	// Round counts a loop's finished rounds.
	Round uint64 `json:"round,omitzero"`
	// From is the number of the signal that a receive has taken, or of the step that has won a race.
	From *uint64 `json:"from,omitzero"`
	// Type is that of a call's answer.
	Type string `json:"type,omitzero"`
	// Value is a step's result, what a loop carries on, or the name of a race's winner.
	Value messages.JSON `json:"value,omitzero"`
	Error *Error        `json:"error,omitzero"`
}

// ParseRecord reads the value of a record. It reports false if that is not a run's.
func ParseRecord(value messages.JSON) (record Record, isRuns bool) {
	if messages.Decode(value, &record) != nil || !slices.Contains(kinds, record.Kind) {
		return Record{}, false
	}
	return record, true
}

// Outcome returns the status, with its default filled in.
func (r *Record) Outcome() Status { return cmp.Or(r.Status, Done) }

// IsAttempt reports whether the record tells of one execution of a step's or an undo's function.
func (r *Record) IsAttempt() bool {
	return (r.Kind == KindStep || r.Kind == KindUndo) && r.Status != Open && r.Status != Cancelled
}

// WakeTimer is the timer that brings a run back at once, for its next step.
const WakeTimer = "next step"

// Tag returns the name of a step's timer, or the label of its dialog, given the number of its first record.
func Tag(name string, number uint64) string { return name + "#" + strconv.FormatUint(number, 10) }

// ParseTag undoes [Tag].
func ParseTag(tag string) (name string, number uint64, isTag bool) {
	mark := strings.LastIndexByte(tag, '#')
	number, err := strconv.ParseUint(tag[mark+1:], 10, 64)
	if mark < 0 || err != nil {
		return "", 0, false
	}
	return tag[:mark], number, true
}
