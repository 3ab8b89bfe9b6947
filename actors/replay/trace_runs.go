package replay

import (
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/messages/runs"
)

// runName is the group of a durable function's run.
type runName struct{ service, group string }

// continues reports whether an entry is a turn that goes on with followed work, whatever it has consumed.
func (t *tracer) continues(raw RawEntry) bool {
	cause := raw.Cause
	if cause.GetVerb() == string(messages.VerbCommit) && t.runs[runName{cause.Name, cause.Group}] {
		return true
	}
	_, followed := t.messages[raw.KeptMessage()]
	return followed
}

// trackRun follows a run from its start to its end, since its later steps may be set off by others' signals.
func (t *tracer) trackRun(raw RawEntry, event *events.Event) {
	name := runName{event.Name, event.Group}
	if appended := event.GetRecordAppended(); appended != nil && !t.runs[name] {
		record, _ := runs.ParseRecord(raw.Body(appended.Body))
		if record.Kind == runs.KindStart {
			t.runs[name] = true
			t.terms.Add(index.Group(event.Group))
		}
	}
}

// forgetEndedRuns stops following the runs that an entry has ended or removed.
func (t *tracer) forgetEndedRuns(raw RawEntry) {
	for _, event := range raw.Events {
		name := runName{event.Name, event.Group}
		if set := event.GetStateSet(); set != nil && t.runs[name] {
			state, isRun := runs.ParseState(raw.Body(set.Body))
			if !isRun || state.Status.Ended() {
				delete(t.runs, name)
			}
		}
	}
}
