package durable

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

// Future is a call, a sleep or a receive that is under way. One that was made in a round of a [Loop] must not be
// used after that round.
type Future[T any] struct {
	future
}

// Awaitable is a [Future] of any type.
type Awaitable interface {
	// Cancel is [Future.Cancel].
	Cancel()
	untyped() *future
}

type future struct {
	run *Run
	// step is nil if it was never begun, and refusal then tells why.
	step    *step
	refusal error
	// answerType is the one that a call expects, if any.
	answerType string
	// checkSignal tells whether a receive can decode a body.
	checkSignal func(messages.JSON) error
}

func (f *future) untyped() *future { return f }

// Sleep begins a wait that holds no worker. It keeps its recorded end if later code gives another span.
func Sleep(r *Run, name string, span time.Duration) *Future[struct{}] {
	return &Future[struct{}]{r.open(runs.KindSleep, name, "", func(asked request) *step {
		s := r.begin(asked, runs.Record{Status: runs.Open, Until: r.turn.now().Add(bounded(span))})
		r.turn.ops.SetTimer(s.tag(), bounded(span))
		r.turn.commitBeforeStep()
		return s
	})}
}

// SleepUntil is [Sleep] up to a moment. One that has passed means now.
func SleepUntil(r *Run, name string, moment time.Time) *Future[struct{}] {
	return &Future[struct{}]{r.open(runs.KindSleep, name, "", func(asked request) *step {
		now := r.turn.now()
		// A minute is left for the difference between the worker's clock and the broker's.
		span := min(moment.Sub(now), time.Duration(messages.MaxDuration)-time.Minute)
		s := r.begin(asked, runs.Record{Status: runs.Open, Until: now.Add(span)})
		r.turn.ops.SetTimerAt(s.tag(), s.until)
		return s
	})}
}

// Receive awaits a signal: a message of this type to the run's group. Signals are kept if they come early. The
// future takes the oldest only when it is asked for its value or wins a race, so a loser takes none.
//
// A body that is not JSON suits a string, or a []byte if it is not text. One that is no T gives an [Error] with
// [runs.CodeBadInput].
func Receive[T any](r *Run, signal client.Type[T]) *Future[T] {
	received := r.open(runs.KindReceive, string(signal), "", func(asked request) *step {
		if !r.engine.isSignal(string(signal)) {
			r.park(fmt.Errorf("messages of the type %s are not signals", messages.Quote(string(signal))))
		}
		return r.begin(asked, runs.Record{Status: runs.Open})
	})
	received.checkSignal = func(body messages.JSON) error {
		_, err := decode[T](body)
		return err
	}
	return &Future[T]{received}
}

// Call sends a message to any service, on a dialog of its own, and awaits the first answer. That must be of the
// given type, unless this is empty. If the service only ends the dialog, the type is [messages.TypeEnd]. Any
// other answer, and a failure of the dialog, gives an [Error]. [Service.Call] calls another function.
//
// A cancel of the run fails the dialog with [runs.CodeCancelled]. A call that is still open when the run or the
// round ends in another way goes on, and its answer is dropped.
//
// It takes [Timeout], [Input] and [Dialog].
func Call[T any](
	r *Run, name, to string, request client.Content, answer client.Type[T], options ...Option,
) *Future[T] {
	called := r.call(name, to, request, string(answer), options)
	called.answerType = string(answer)
	return &Future[T]{called}
}

func (r *Run) call(name, to string, content client.Content, answerType string, options []Option) future {
	if err := r.enter(); err != nil {
		return future{run: r, refusal: err}
	}
	chosen := r.settingsFor(name, options)
	input := chosen.digest
	if !chosen.hasInput {
		input = digest([]byte(to), []byte(content.Type), content.Bytes(), []byte(answerType))
	}
	// The broker may refuse the request, or have no room for it.
	r.turn.sealAttempt()
	return r.open(runs.KindCall, name, input, func(asked request) *step {
		t := r.turn
		record := runs.Record{Status: runs.Open, To: to}
		if chosen.timeout > 0 {
			record.Until = t.now().Add(bounded(chosen.timeout))
		}
		s := r.begin(asked, record)
		own := append(slices.Clip(chosen.dialog), client.Handle(r.handleOf(s)), client.Label(s.tag()))
		// A request that its cancel overtakes is no dead letter.
		t.ops.Begin(to, own...).Send(content, client.BestEffort())
		t.bytes += len(content.Bytes()) + content.Headers.Size()
		if chosen.timeout > 0 {
			// The error of a dialog's lifetime would overtake an answer that came in time, but a timer does not.
			t.ops.SetTimer(s.tag(), bounded(chosen.timeout))
		}
		t.commitBeforeStep()
		return s
	})
}

// handleOf returns the handle of a call's dialog.
func (r *Run) handleOf(call *step) string {
	return r.state.Instance + "." + strconv.FormatUint(call.number, 10)
}

// open returns the future of a recorded step, or else of the one that begin makes.
func (r *Run) open(kind runs.Kind, name, input string, begin func(request) *step) future {
	if err := r.enter(); err != nil {
		return future{run: r, refusal: err}
	}
	asked := r.ask(kind, name, input)
	if r.turn.search != nil {
		return future{run: r, step: r.findOrPassOver(asked)}
	}
	s := r.awaitRoom(asked)
	switch {
	case s != nil:
	case r.history.isEnding():
		return future{run: r, refusal: r.interrupt()}
	default:
		s = r.beginUnderSpan(asked, begin)
	}
	return future{run: r, step: s}
}

// Get waits for the outcome. It may be called again, and then returns the same.
func (f *Future[T]) Get() (value T, err error) {
	if err := f.enter(); err != nil {
		return value, err
	}
	if f.run.turn.search != nil && (f.step.number == 0 || f.run.passOver(f.step) != f.step) {
		return value, nil
	}
	if err := f.await(); err != nil {
		return value, err
	}
	return valueOf[T](f.run, f.step), nil
}

// Wait is [Future.Get] without the value.
func (f *Future[T]) Wait() error {
	_, err := f.Get()
	return err
}

// Cancel ends a future that has no outcome yet, which then has an [Error] with [runs.CodeCancelled]. A call's
// dialog fails with that code.
func (f *future) Cancel() {
	if f.enter() != nil || f.run.turn.search != nil {
		return
	}
	r := f.run
	for !f.step.status.Ended() && !r.history.isEnding() {
		if r.turn.isFull() {
			r.awaitNextTurn()
			continue
		}
		r.withdraw(f.step, runs.Cancelled, &Error{Code: runs.CodeCancelled, Text: "the function has cancelled it"})
	}
}

func (f *future) enter() error {
	if err := f.run.enter(); err != nil {
		return err
	}
	if f.step != nil && f.step.dropped {
		f.run.park(fmt.Errorf("the future %s is used after its round of a loop", messages.Quote(f.step.id.name)))
	}
	return f.refusal
}

func (f *future) await() error {
	r := f.run
	s := f.step
	for !s.status.Ended() {
		_, isReady := f.readyAt()
		switch {
		case r.history.isEnding():
			return r.interrupt()
		case !isReady:
			r.awaitOutcome(s)
		case r.turn.isFull():
			r.awaitNextTurn()
		default:
			f.takeSignal()
		}
	}
	isExpected := f.answerType == s.answerType || f.answerType == "" || r.turn.check.isNew(s)
	if err := r.outcome(s); err != nil || isExpected {
		return err
	}
	return f.wrongAnswer()
}

func (f *future) wrongAnswer() error {
	s := f.step
	text := "the service has ended the dialog without an answer"
	if s.answerType != messages.TypeEnd {
		body := messages.Clip(string(s.value), messages.MaxNameBytes)
		text = fmt.Sprintf("the answer is of the type %s, not %s: %s",
			messages.Quote(s.answerType), messages.Quote(f.answerType), body)
	}
	return &Error{Code: runs.CodeWrongAnswer, Step: s.id.name, Text: text}
}

// readyAt returns the number of the record that gives the future its outcome, if there is one.
func (f *future) readyAt() (number uint64, isReady bool) {
	s := f.step
	if s.status.Ended() {
		return s.from, true
	}
	if waiting := f.run.history.signals[s.id.name]; s.kind == runs.KindReceive && len(waiting) > 0 {
		return waiting[0].number, true
	}
	return 0, false
}

// takeSignal gives an open receive the oldest signal of its type.
func (f *future) takeSignal() {
	oldest := f.run.history.signals[f.step.id.name][0]
	record := runs.Record{From: &oldest.number}
	if err := f.checkSignal(oldest.value); err != nil {
		record.Status = runs.Failed
		record.Error = stepError(Fail(runs.CodeBadInput, "decode the signal: "+err.Error()))
	}
	f.run.update(f.step, record)
}

// awaitOutcome suspends the run until a message has come.
func (r *Run) awaitOutcome(steps ...*step) {
	if r.turn.check.skipWait(steps) {
		return
	}
	r.turn.wait.steps = steps
	r.suspend()
}

// First waits until one of the futures has its outcome, good or bad, and returns that future. If several have,
// it is the one whose outcome came first. The winner is recorded. The others go on, and may be awaited later,
// cancelled or left. Its only errors are [ErrCancelled] and [ErrEvicted].
func First(r *Run, name string, futures ...Awaitable) (winner Awaitable, err error) {
	if err := r.enter(); err != nil {
		return nil, err
	}
	if len(futures) == 0 {
		r.park(fmt.Errorf("the race %s has no futures", messages.Quote(name)))
	}
	asked := r.ask(runs.KindRace, name, "")
	if r.turn.search != nil && r.findOrPassOver(asked).number == 0 {
		return futures[0], nil
	}
	var steps []*step
	for _, each := range futures {
		// One that was refused belongs to a run that is ending, where no race is decided.
		if f := each.untyped(); f.enter() == nil {
			steps = append(steps, f.step)
		}
	}
	for {
		if race := r.awaitRoom(asked); race != nil {
			return r.winnerOf(race, futures), nil
		}
		if r.history.isEnding() {
			return nil, r.interrupt()
		}
		first := earliest(futures)
		if first == nil {
			r.awaitOutcome(steps...)
			continue
		}
		if !first.step.status.Ended() {
			first.takeSignal()
		}
		winnerName := r.encode("the winner of", name, first.step.id.name)
		r.begin(asked, runs.Record{From: &first.step.number, Value: winnerName})
	}
}

func earliest(futures []Awaitable) (first *future) {
	var firstAt uint64
	for _, each := range futures {
		f := each.untyped()
		if at, isReady := f.readyAt(); isReady && (first == nil || at < firstAt) {
			first = f
			firstAt = at
		}
	}
	return first
}

func (r *Run) winnerOf(race *step, futures []Awaitable) Awaitable {
	place := slices.IndexFunc(futures, func(each Awaitable) bool {
		s := each.untyped().step
		return s != nil && s.number == race.from
	})
	if place < 0 {
		r.conflict(race, "a race that was won by "+string(race.value), "one without that")
	}
	return futures[place]
}

// All waits until each of the futures has its outcome, and returns their values in order. If some have failed,
// their values are zero, and the error is that of the first in the list, or [ErrCancelled].
func All[T any](futures ...*Future[T]) ([]T, error) {
	values := make([]T, len(futures))
	var failure error
	for i, f := range futures {
		value, err := f.Get()
		values[i] = value
		if failure == nil || errors.Is(err, ErrCancelled) {
			failure = err
		}
	}
	return values, failure
}

// withdraw ends a step that has no outcome, along with its timer and its dialog.
func (r *Run) withdraw(s *step, status runs.Status, reason *Error) {
	r.cancelTimer(s)
	if s.isOpenCall() {
		r.turn.failDialog(r.handleOf(s), runs.CodeCancelled, "the caller has cancelled the call", client.Discard())
	}
	r.update(s, runs.Record{Status: status, Error: reason})
}

func (r *Run) cancelTimer(s *step) {
	if s.hasTimer() && s != r.turn.fired {
		r.turn.ops.CancelTimer(s.tag())
	}
}
