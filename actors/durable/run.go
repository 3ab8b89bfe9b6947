package durable

import (
	"errors"
	"fmt"
	"log/slog"
	"time"
	"unicode/utf8"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/runs"
)

// maxInterruptions is how often a cancelled run may be told so. One that goes on beyond that is in a loop that
// passes over its errors.
const maxInterruptions = 1_000_000

// Run is a function's way to all that is durable. Only the function itself may use it: neither its steps nor
// other goroutines.
type Run struct {
	engine  *engine
	name    string
	history *history
	state   runs.State
	// stored is the state as the broker has it.
	stored []byte
	// turn is the one that the run is in, or nil.
	turn *turn
	// streak counts the turns that one reader has given it in a row.
	streak int

	coroutine
	scope *scope
	// undos are those that the code has asked for, in that order.
	undos []undo
	// progress has been reported, and is not in the state yet.
	progress messages.JSON
	// interruptions counts the calls that have returned [ErrCancelled].
	interruptions int
	inStep        bool
	// isFinishing tells that the function has returned, and the run is on its way to its end.
	isFinishing bool
	// trail is nil unless the worker is [Forgetting].
	trail *trail
}

// scope is the function's body, or one round of a loop.
type scope struct {
	parent *scope
	loop   *step
	round  uint64
	counts map[stepName]int
}

// request is what the code asks for.
type request struct {
	id    stepID
	kind  runs.Kind
	input string
	scope *scope
}

// Name returns the run's name, which is that of its group.
func (r *Run) Name() string { return r.name }

// StartedAt returns when the message that started the run was sent.
func (r *Run) StartedAt() time.Time { return r.state.StartedAt.UTC() }

// StartVersion returns the [Config.Version] under which the run was started. With it, new code can leave a
// step out for the runs that were open before.
func (r *Run) StartVersion() int { return r.history.start.Version }

// Logger returns the worker's logger, or one that discards while the function goes over what has been recorded.
func (r *Run) Logger() *slog.Logger {
	isReplay := r.history.newest != nil && !r.history.newest.asked
	if isReplay || r.evicted || r.turn.tx == nil {
		return slog.New(slog.DiscardHandler)
	}
	return r.turn.tx.Logger()
}

// SetProgress puts the JSON of a value in the run's state, with the next commit. There it can be read and
// indexed. One of over [messages.MaxRunProgressBytes] parks the run.
func (r *Run) SetProgress(value any) {
	if r.enter() != nil {
		return
	}
	progress := r.encode("the progress", "", value)
	if len(progress) > messages.MaxRunProgressBytes {
		const text = "the progress is %d bytes long; the limit is %d"
		r.park(fmt.Errorf(text, len(progress), messages.MaxRunProgressBytes))
	}
	r.progress = progress
}

// enter begins each durable call. If it returns an error, the call must do nothing.
func (r *Run) enter() error {
	switch {
	case r.evicted:
		return r.refuseEvicted()
	case r.inStep:
		// It may be on a goroutine of the step's, which cannot be suspended.
		err := errors.New("a step has used its Run; make durable calls in the function itself")
		r.turn.fail(worker.GiveUp(err))
		return err
	}
	return nil
}

// ask gives the code's next step its identity.
func (r *Run) ask(kind runs.Kind, name, input string) request {
	if name == "" || len(name) > messages.MaxNameBytes || !utf8.ValidString(name) {
		r.park(fmt.Errorf("the %s %s needs a name of 1 to %d bytes of UTF-8",
			kind, messages.Quote(name), messages.MaxNameBytes))
	}
	id := stepID{stepName: nameOf(kind, name)}
	if r.scope.loop != nil {
		id.loop = r.scope.loop.number
	}
	if r.scope.counts == nil {
		r.scope.counts = map[stepName]int{}
	}
	id.occurrence = r.scope.counts[id.stepName]
	r.scope.counts[id.stepName]++
	asked := request{id: id, kind: kind, input: input, scope: r.scope}
	if err := r.trail.add(asked); err != nil {
		r.park(err)
	}
	return asked
}

// settingsFor parks the run if the options are wrong.
func (r *Run) settingsFor(name string, options []Option) *settings {
	chosen := settingsOf(options)
	if chosen.err != nil {
		r.park(fmt.Errorf("the options of %s: %w", messages.Quote(name), chosen.err))
	}
	return chosen
}

// find returns the step that the records have for a request, or nil. Look again after each suspension, since
// another worker may have taken the run further meanwhile.
func (r *Run) find(asked request) *step {
	s := r.history.byID[asked.id]
	if s == nil {
		return nil
	}
	if s.kind != asked.kind || s.input != asked.input && s.input != "" && asked.input != "" {
		r.conflict(s, describeStep(s.kind, s.input), describeStep(asked.kind, asked.input))
	}
	s.asked = true
	return s
}

func describeStep(kind runs.Kind, input string) string {
	if input == "" {
		return "a " + string(kind)
	}
	return fmt.Sprintf("a %s with the input %s", kind, input)
}

// awaitRoom returns the recorded step for a request, or else nil once the turn has room to begin it.
func (r *Run) awaitRoom(asked request) *step {
	if r.turn.search != nil {
		return r.passOver(r.find(asked))
	}
	for {
		if s := r.find(asked); s != nil || !r.turn.isFull() {
			return s
		}
		r.awaitNextTurn()
	}
}

// begin appends a step's first record.
func (r *Run) begin(asked request, record runs.Record) *step {
	r.turn.check.noteNew(r, asked)
	record.Kind = asked.kind
	record.Name = asked.id.name
	record.Occurrence = asked.id.occurrence
	record.In = asked.id.loop
	record.Input = asked.input
	r.append(&record)
	return r.find(asked)
}

// update appends a later record of a step.
func (r *Run) update(s *step, record runs.Record) {
	record.Kind = s.kind
	record.Name = s.id.name
	record.Of = s.number
	r.append(&record)
}

func (r *Run) append(record *runs.Record) {
	encoded, err := messages.Encode(record)
	if err != nil {
		r.turn.fail(fmt.Errorf("encode a record of %s: %w", messages.Quote(record.Name), messages.Private(err)))
	}
	r.turn.append(encoded)
	r.history.apply(r.history.next, record, encoded)
}

// interrupt returns the error for a call that a run does not make, since it is cancelled or has failed.
func (r *Run) interrupt() error {
	r.interruptions++
	if r.interruptions > maxInterruptions {
		r.park(errors.New("the run is cancelled, but its function goes on; it must return when it gets ErrCancelled"))
	}
	return ErrCancelled
}

// outcome returns the error of a step that has ended.
func (r *Run) outcome(s *step) error {
	switch {
	case s.err != nil:
		return &Error{Code: s.err.Code, Step: s.id.name, Text: s.err.Text}
	case s.status == runs.Cancelled:
		return r.interrupt()
	}
	return nil
}

func (r *Run) conflict(s *step, recorded, asked string) {
	r.abort(&ConflictError{Step: s.id.name, Occurrence: s.id.occurrence, Recorded: recorded, Asked: asked})
}

// park fails the turn for a fault that only other code can mend. It does not return.
func (r *Run) park(fault error) { r.abort(worker.GiveUp(fault)) }
