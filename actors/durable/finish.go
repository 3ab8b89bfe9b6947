package durable

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// minErrorBytes is what a caller gets of an error, however many others await it.
const minErrorBytes = 128

type undo struct {
	// number is that of its first record.
	number uint64
	asked  request
	chosen *settings
	do     work
}

// Undo registers a compensation. If the function fails or the run is cancelled, those registered so far run in
// reverse order, each as a [Step] does and with the same options. One that fails for good is counted in the
// run's state, and the others still run.
//
// Register it before the step that it undoes, and let it do nothing if that has had no effect. It is then on disk
// before the step begins, and so also covers an attempt whose answer was lost. One that is registered afterwards
// can use the step's result, but covers only a step that has succeeded.
func Undo(r *Run, name string, do func(ctx context.Context, attempt *Attempt) error, options ...Option) {
	if r.enter() != nil {
		return
	}
	chosen := r.settingsFor(name, options)
	asked := r.ask(runs.KindUndo, name, chosen.digest)
	registered := undo{asked: asked, chosen: chosen, do: withoutResult(do)}
	if r.turn.search != nil {
		r.noteUndo(registered)
		return
	}
	s := r.awaitRoom(asked)
	if s == nil {
		s = r.begin(asked, runs.Record{Status: runs.Open})
		r.turn.commitBeforeStep()
	}
	registered.number = s.number
	r.undos = append(r.undos, registered)
}

// finish takes a run from its function's return to its end, which may take many turns.
func (r *Run) finish(result messages.JSON, err error) {
	if r.turn.err != nil || r.turn.search != nil {
		return
	}
	r.isFinishing = true
	if err := r.trail.cut(r.trail.length()); err != nil {
		r.park(err)
	}
	if r.turn.check != nil {
		r.turn.check.noteReturn(r, err)
		return
	}
	status, reason := r.verdict(err)
	if status != runs.Done {
		r.requireUndos()
		r.state.Status = runs.Undoing
		r.state.Error = reason
	}
	isCancelled := status == runs.Cancelled
	for _, s := range r.history.steps(func(s *step) bool { return s.kind != runs.KindUndo && isHeld(s, isCancelled) }) {
		r.release(s, isCancelled)
	}
	if status != runs.Done {
		r.compensate()
	}
	for r.turn.isFull() {
		r.awaitNextTurn()
	}
	r.state.Status = status
	r.state.EndedAt = r.turn.now()
	if status == runs.Done {
		r.state.Result = result
	}
	r.answer(r.state.Callers...)
	r.state.Callers = nil
	r.state.Parent = ""
}

// verdict tells how the run ends. Once it is undoing, that stands whatever later code returns.
func (r *Run) verdict(err error) (runs.Status, *Error) {
	h := r.history
	switch {
	case h.failure != nil:
	case h.cancel != nil && (r.interruptions > 0 || r.state.Status == runs.Undoing):
		return runs.Cancelled, h.cancel
	case err == nil:
		return runs.Done, nil
	default:
		r.append(&runs.Record{Kind: runs.KindFail, Error: recordable(err)})
		r.turn.commitBeforeStep()
	}
	return runs.Failed, h.failure
}

// requireUndos parks the run unless the code has all the compensations that are pending.
func (r *Run) requireUndos() {
	r.findUndos()
	if s := r.history.missingUndo(); s != nil {
		r.abort(missingUndoError(s))
	}
}

func missingUndoError(s *step) *ConflictError {
	return &ConflictError{
		Step: s.id.name, Occurrence: s.id.occurrence, Recorded: "an undo that is pending", Asked: "no such undo",
	}
}

// isHeld reports whether a step has a timer, or a call that is to be cancelled.
func isHeld(s *step, cancelsCalls bool) bool { return s.hasTimer() || cancelsCalls && s.isOpenCall() }

// release gives up a step that nothing will wait for. A call that is not cancelled keeps its dialog, since an
// answer to one that has been ended would be a dead letter.
func (r *Run) release(s *step, cancelsCalls bool) {
	for isHeld(s, cancelsCalls) {
		switch {
		case r.turn.isFull():
			r.awaitNextTurn()
		case s.isOpenCall() && !cancelsCalls:
			r.cancelTimer(s)
			r.update(s, runs.Record{Status: runs.Open})
		default:
			r.withdraw(s, runs.Cancelled, nil)
		}
	}
}

func (r *Run) compensate() {
	// They go by the order in which they were recorded, whatever the present code has made of that.
	slices.SortFunc(r.undos, func(a, b undo) int { return cmp.Compare(b.number, a.number) })
	for _, each := range r.undos {
		// The records count the failures, also those under other code.
		_, _ = r.complete(each.asked, each.chosen, each.do)
	}
	hasFailed := func(s *step) bool { return s.kind == runs.KindUndo && s.status == runs.Failed }
	r.state.UndoFailed = len(r.history.steps(hasFailed))
}

// answer gives callers the outcome of a run that has ended.
func (r *Run) answer(handles ...string) {
	if r.state.Status == runs.Done {
		r.turn.reply(r.engine.config.ResultType, r.state.Result, handles...)
		for _, handle := range handles {
			r.turn.endDialog(handle)
		}
		return
	}
	reason := r.state.Error
	text := reason.Error()
	if r.state.UndoFailed > 0 {
		text = fmt.Sprintf("%d of its compensations failed after: %s", r.state.UndoFailed, text)
	}
	// The state has the whole text. Here it is repeated for each caller, all in one commit.
	text = messages.Clip(text, max(minErrorBytes, turnBytes/max(1, len(handles))))
	for _, handle := range handles {
		r.turn.failDialog(handle, reason.Code, text)
	}
}
