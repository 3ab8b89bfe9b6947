package durable

import "github.com/parley/parley/messages/runs"

// Loop calls round again and again, with the value that the round before has returned, and returns that of the
// last. It drops the records of each round that has ended without an error, so a run can loop for ever and stay
// the same size.
//
// Finished rounds are not gone over again. So a round must pass on all that it learns in its value, as JSON, and
// change no other variable. Its compensations and its sleeps end with it; signals that it has not taken stay.
//
// If a round fails, Loop returns its error and the value that it was given.
func Loop[T any](r *Run, name string, first T, round func(carried T) (next T, again bool, err error)) (T, error) {
	opened := r.open(runs.KindLoop, name, "", func(asked request) *step {
		return r.begin(asked, runs.Record{Status: runs.Open})
	})
	if opened.refusal != nil {
		return first, opened.refusal
	}
	loop := opened.step
	carried := first
	if loop.round > 0 {
		// The rounds that are passed over may have reported later progress.
		r.progress = nil
		carried = valueOf[T](r, loop)
	}
	for loop.status == runs.Open {
		err := r.runRound(loop, func() (next any, again bool, err error) { return round(carried) })
		if err != nil || r.turn.search != nil {
			return carried, err
		}
		carried = valueOf[T](r, loop)
	}
	return carried, nil
}

// runRound records the round's end unless it returns an error.
func (r *Run) runRound(loop *step, round func() (next any, again bool, err error)) error {
	outer := r.scope
	defer func() { r.scope = outer }()
	r.scope = &scope{parent: outer, loop: loop, round: loop.round}
	undos := len(r.undos)
	trailLength := r.trail.length()

	next, again, err := round()
	if err != nil {
		return err
	}
	if r.turn.search != nil {
		return nil
	}
	r.cancelTimersIn(loop)
	for r.turn.isFull() {
		r.awaitNextTurn()
	}
	if r.history.isEnding() {
		return r.interrupt()
	}
	if r.turn.check != nil {
		r.turn.check.endRound(r, loop)
		again = false
	}
	if err := r.trail.cut(trailLength); err != nil {
		r.park(err)
	}
	record := runs.Record{Round: loop.round + 1}
	record.Value = omitNull(r.encode("what is carried by the loop", loop.id.name, next))
	if again {
		record.Status = runs.Open
	}
	r.update(loop, record)
	clear(r.undos[undos:])
	r.undos = r.undos[:undos]
	return nil
}

// cancelTimersIn withdraws the sleeps of a loop's round, and the timeouts of its calls.
func (r *Run) cancelTimersIn(loop *step) {
	for _, s := range loop.inside {
		r.cancelTimersIn(s)
		r.release(s, false)
	}
}
