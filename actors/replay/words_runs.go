package replay

import (
	"fmt"
	"strings"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/messages/runs"
)

func (t describer) recorded(f *Fact, appended *events.RecordAppended) {
	f.Value = t.Body(appended.Body)
	record, isRuns := runs.ParseRecord(f.Value)
	if !isRuns {
		f.setText(Recorded, "appended record %d: %s", appended.Number, preview(f.Value))
		return
	}
	f.Step = record.Name
	f.Due = record.Until
	if record.IsAttempt() {
		f.Attempts = record.Retries + 1
	}
	if record.Error != nil {
		f.Reason = record.Error.Text
	}
	f.setText(Recorded, "%s", describeRecord(&record))
}

// recordsDropped leaves out those that go with the state.
func (f *Fact) recordsDropped(dropped *events.RecordsDropped) {
	first := dropped.Span.GetFrom()
	last := dropped.Span.GetBefore() - 1
	switch {
	case dropped.WithState:
	case first == last:
		f.setText(RecordsDropped, "dropped record %d", first)
	default:
		f.setText(RecordsDropped, "dropped records %d to %d", first, last)
	}
}

func describeRecord(record *runs.Record) string {
	name := quoteName(record.Name)
	switch record.Kind {
	case runs.KindStart:
		return "started its run" + withValue(record.Value)
	case runs.KindSignal:
		return "kept the signal " + name + withValue(record.Value)
	case runs.KindCancel:
		return describeCancel(record.Error)
	case runs.KindFail:
		return "failed" + withError(record.Error)
	default:
	}
	step := string(record.Kind) + " " + name
	switch record.Outcome() {
	case runs.Open:
		return describeOpening(record)
	case runs.Retrying:
		const text = "failed %s%s, and tries again at %s%s"
		return fmt.Sprintf(text, step, describeAttempt(record), formatTime(record.Until), withError(record.Error))
	case runs.Failed:
		return "failed " + step + describeAttempt(record) + withError(record.Error)
	case runs.Cancelled:
		return "gave up " + step
	default:
		return "finished " + step + describeAttempt(record) + withValue(record.Value)
	}
}

func describeOpening(record *runs.Record) string {
	name := quoteName(record.Name)
	switch record.Kind {
	case runs.KindSleep:
		return "began sleep " + name + ", until " + formatTime(record.Until)
	case runs.KindCall:
		return "began call " + name + " to " + quoteName(record.To)
	case runs.KindReceive:
		return "began to wait for the signal " + name
	case runs.KindUndo:
		return "noted undo " + name
	case runs.KindLoop:
		return fmt.Sprintf("began round %d of loop %s%s", record.Round+1, name, withValue(record.Value))
	default:
		return "began " + string(record.Kind) + " " + name
	}
}

func describeAttempt(record *runs.Record) string {
	if !record.IsAttempt() {
		return ""
	}
	if record.Took == 0 {
		return fmt.Sprintf(" (attempt %d)", record.Retries+1)
	}
	return fmt.Sprintf(" (attempt %d, %s)", record.Retries+1, time.Duration(record.Took))
}

func withValue(value messages.JSON) string {
	if value == nil || string(value) == "null" {
		return ""
	}
	return ": " + preview(value)
}

func withError(failure *runs.Error) string {
	if failure == nil {
		return ""
	}
	return ": " + headline(failure.Error())
}

// describeCancel gives the reason without the start of the error, which would say "cancelled" again.
func describeCancel(failure *runs.Error) string {
	return "was cancelled" + strings.TrimPrefix(withError(failure), ": "+runs.CancelledText)
}

// describeRunState follows the words "a run that".
func describeRunState(state *runs.State) string {
	switch state.Status {
	case runs.Pending:
		return "has yet to be started"
	case runs.Waiting:
		names := make([]string, len(state.Waiting))
		for i, name := range state.Waiting {
			names[i] = quoteName(name)
		}
		return "waits for " + strings.Join(names, ", ")
	case runs.Undoing:
		return "runs its compensations" + withError(state.Error)
	case runs.Done:
		return "is done" + withValue(state.Result)
	case runs.Failed:
		return "has failed" + withError(state.Error)
	case runs.Cancelled:
		return describeCancel(state.Error)
	default:
		return "is " + quoteName(string(state.Status))
	}
}

// StepOutcome tells in a few words what has come of a step, or what it waits for.
func StepOutcome(step *runs.Step) string {
	switch {
	case step.Status == runs.Retrying:
		return "again at " + formatTime(step.Until) + withError(step.Error)
	case step.Error != nil:
		return headline(step.Error.Text)
	case step.Status == runs.Open && step.Kind == runs.KindCall:
		return "to " + quoteName(step.To)
	case step.Status == runs.Open && step.Kind == runs.KindSleep:
		return "until " + formatTime(step.Until)
	case step.Status == runs.Open && step.Kind == runs.KindLoop:
		return fmt.Sprintf("round %d%s", step.Round+1, withValue(step.Value))
	default:
		return preview(step.Value)
	}
}
