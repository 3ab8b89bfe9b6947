package durable

import (
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

// maxPassed is how many steps a search passes over, since code may repeat one until it has a result.
const maxPassed = 10_000

// search is an execution that looks for the undos that an earlier version of the function has registered. New code
// may return before it comes to them, if steps were added or moved ahead. Running those steps would give a run that
// is ending new effects, so the search passes over them: they return zero values, and nothing is recorded.
type search struct {
	// passesFailures has it pass over the steps that have failed too.
	passesFailures bool
	passed         int
}

// findUndos adds the pending undos that the code has not asked for, as far as it has them.
func (r *Run) findUndos() {
	// An undo may be registered on the path that a failure takes, so the first search keeps the recorded failures.
	for _, passesFailures := range []bool{false, true} {
		if r.history.missingUndo() == nil {
			return
		}
		other := &Run{engine: r.engine, name: r.name, history: r.history, state: r.state}
		other.turn = &turn{ctx: r.turn.ctx, ops: &client.Ops{}, search: &search{passesFailures: passesFailures}}
		other.advance()
		other.evict()
		r.undos = append(r.undos, other.undos...)
	}
}

// passOver returns what a search takes for a step, which is nil if it has no record. That is the step itself if its
// outcome stands, and otherwise one that is done and has no value.
func (r *Run) passOver(s *step) *step {
	search := r.turn.search
	if s != nil && (s.status == runs.Done || s.err != nil && s.status.Ended() && !search.passesFailures) {
		return s
	}
	search.passed++
	if search.passed > maxPassed {
		r.abort(nil)
	}
	return &step{status: runs.Done}
}

// noteUndo keeps one that is being looked for, and ends the search with the last.
func (r *Run) noteUndo(found undo) {
	if s := r.history.byID[found.asked.id]; s != nil && !s.asked {
		found.number = r.find(found.asked).number
		r.undos = append(r.undos, found)
	}
	if r.history.missingUndo() == nil {
		r.abort(nil)
	}
}

// findOrPassOver leaves a recorded step as it is, even if it is open, since races and loops go by its number.
func (r *Run) findOrPassOver(asked request) *step {
	if s := r.find(asked); s != nil {
		return s
	}
	return r.passOver(nil)
}
