package durable

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

const (
	// turnBytes is where a turn stops adding to its commit, once for what the function does and once for the
	// messages that it takes in. Both and a large result fit under NATS's default max_payload.
	turnBytes = 96 << 10
	// opBytes is about what an operation takes, beside its value.
	opBytes = 64
	// maxDrops bounds the operations with which a turn drops records.
	maxDrops = 1000
	// maxStreak is how many turns a run gets in a row. Then it goes to the back of the line.
	maxStreak = 100
	// maxKeptStartBytes bounds a start that stays in the queue between steps, since each delivery brings its body.
	maxKeptStartBytes = 1024
	// conflictOffers is how often a run that is in conflict is offered to the workers before it is parked.
	conflictOffers = 10
	// maxWaitingNames bounds [runs.State.Waiting].
	maxWaitingNames = 8
)

// turn is one commit's share of a run. It makes at most one attempt at a step.
type turn struct {
	ctx context.Context
	// tx is nil in a check and in a search, whose operations go nowhere.
	tx     *worker.Tx
	check  *check
	search *search
	ops    *client.Ops
	// err fails the turn.
	err error

	// mayStep is false once the turn has recorded something that might come out otherwise if the turn were
	// repeated. A step's effects must not rest on that before it is on disk.
	mayStep bool
	// bytes counts the values in the operations. The turn is full when its size reaches maxBytes.
	bytes, maxBytes int
	// isSealed keeps the function from adding to the commit.
	isSealed bool
	// elapsed is how long the attempt has taken.
	elapsed time.Duration
	wait    wait
	// fired is the step whose timer has fired, and attempted the one whose attempt the turn has recorded.
	fired, attempted *step
	// stepOps are the operations that the function of the attempted step has added.
	stepOps opRange
	// stateAt is the place of the operation that gives a new run its state, or -1.
	stateAt int
	// ended has the dialogs that the turn has ended, by handle, and true for those that their caller has cancelled.
	ended map[string]bool
}

// opRange is a stretch of a turn's operations.
type opRange struct{ from, before int }

// wait is why the function was last suspended.
type wait struct {
	// forTurn tells that it only needs a new commit.
	forTurn bool
	// steps are those of which one must get its outcome, and retry is set if that takes another attempt.
	steps []*step
	retry *step
}

func newTurn(ctx context.Context, tx *worker.Tx) *turn {
	// If a commit was too large for a small max_payload, a later attempt makes a smaller one.
	maxBytes := max(1, turnBytes>>max(0, tx.Delivery.Messages[0].Attempt-1))
	return &turn{ctx: ctx, tx: tx, ops: &tx.Ops, mayStep: true, maxBytes: maxBytes, stateAt: -1}
}

func (t *turn) fail(err error) { t.err = cmp.Or(t.err, err) }

func (t *turn) commitBeforeStep() { t.mayStep = false }

func (t *turn) list() []messages.Op {
	ops, _ := t.ops.List() // The worker fails the turn for the error.
	return ops
}

func (t *turn) size() int { return t.bytes + opBytes*len(t.list()) }

func (t *turn) isFull() bool { return t.tx != nil && (t.isSealed || t.size() >= t.maxBytes) }

// sealAttempt has the turn's attempt, if it has made one, committed without what the function does next. A
// refusal of that would lose the attempt's record, and so repeat it.
func (t *turn) sealAttempt() { t.isSealed = t.attempted != nil }

// blameStep returns an error if a commit was refused for one of the step's own operations. Another attempt would
// repeat the step's effects and be refused again, unless the cause is the value of a key, which may change.
func (t *turn) blameStep(commitErr error) error {
	refusal, isRefusal := errors.AsType[*messages.Error](commitErr)
	if !isRefusal || refusal.Op == nil || refusal.Code == messages.StateFailed || t.attempted == nil {
		return nil
	}
	at := *refusal.Op
	if at < t.stepOps.from || at >= t.stepOps.before {
		return nil
	}
	const text = "step %s has run, but its %s operation was refused, so it runs again when the run is resumed: %w"
	return fmt.Errorf(text, messages.Quote(t.attempted.id.name), t.list()[at].Kind, commitErr)
}

// now counts a slow attempt in. A quick one is left out, so that a test's clock gives exact times.
func (t *turn) now() time.Time {
	if t.check != nil {
		return t.check.now
	}
	return t.tx.Now().Add(t.elapsed.Truncate(time.Second))
}

// isDue reports whether a step's next attempt may be made. The time counts too, so that a flood of signals
// cannot keep its timer from coming.
func (t *turn) isDue(s *step) bool {
	return t.check == nil && s != t.attempted && (s == t.fired || !t.now().Before(s.until))
}

func (t *turn) append(record []byte) {
	if t.tx != nil && t.tx.Delivery.Version == 0 && t.stateAt < 0 {
		// Records need a state before them. Its value is known at the turn's end.
		t.stateAt = len(t.list())
		t.ops.Add(messages.Op{Kind: messages.OpSetState})
	}
	t.ops.Add(messages.Op{Kind: messages.OpAppend, StateCommand: messages.StateCommand{Value: record}})
	t.bytes += len(record)
}

// dialog returns the dialog with a handle, unless it has ended.
func (t *turn) dialog(handle string) (_ client.Dialog, found bool) {
	if _, isEnded := t.ended[handle]; isEnded || t.tx == nil {
		return client.Dialog{}, false
	}
	// An operator can end a dialog, and the run is not told. Checking costs a request, so it is done only after a
	// refusal.
	if strings.Contains(t.tx.Delivery.Messages[0].LastFailure, string(messages.UnknownHandle)) {
		return t.tx.FindHandle(handle)
	}
	return t.ops.On(handle), true
}

// reply leaves no dead letter if the caller has gone, since the run keeps its result.
func (t *turn) reply(messageType string, body messages.JSON, handles ...string) {
	open := slices.DeleteFunc(slices.Clone(handles), func(handle string) bool {
		_, found := t.dialog(handle)
		return !found
	})
	if len(open) > 0 {
		t.ops.Multicast(open, client.Content{Type: messageType, Body: messages.Body{JSON: body}}, client.BestEffort())
		t.bytes += len(body)
	}
}

func (t *turn) endDialog(handle string, options ...client.OpOption) {
	if dialog, found := t.dialog(handle); found {
		dialog.End(options...)
		t.noteEnded(handle, false)
	}
}

func (t *turn) failDialog(handle string, code int64, text string, options ...client.OpOption) {
	if dialog, found := t.dialog(handle); found {
		dialog.Fail(code, text, options...)
		t.noteEnded(handle, false)
	}
}

func (t *turn) noteEnded(handle string, isCancelled bool) {
	if t.ended == nil {
		t.ended = map[string]bool{}
	}
	t.ended[handle] = isCancelled
}

// takeTurn gives the run a delivery's messages, lets it go on, and leaves it a way to wake.
func (r *Run) takeTurn() error {
	t := r.turn
	taken := r.takeMessages(t.tx.Delivery.Messages)
	r.advance()
	if r.isOutOfReach() {
		r.cancel("the run has no name, so the signal that it waits for can never come")
		r.advance()
	}
	if t.err != nil && t.attempted == nil {
		return t.verdict()
	}
	if t.err != nil {
		// The step has had its effect, so its record is committed. The next turn meets the fault again.
		r.evict()
		t.wait = wait{forTurn: true}
	}
	r.history.takeGarbage(maxDrops, func(from, before uint64) { t.ops.DropRecords(from, before) })
	r.arrangeWakeUp(taken)
	return r.storeState()
}

// verdict returns the error with which the turn fails.
func (t *turn) verdict() error {
	if _, isConflict := errors.AsType[*ConflictError](t.err); !isConflict {
		return t.err
	}
	if t.tx.Delivery.Messages[0].Attempt%conflictOffers == 0 {
		return worker.GiveUp(t.err)
	}
	return worker.RetryAfter(0, t.err)
}

// isOutOfReach reports whether the run waits in a generated group that nothing keeps. The broker would remove
// that, and the compensations with it.
func (r *Run) isOutOfReach() bool {
	waitsForMore := func(s *step) bool { return s.kind != runs.KindReceive }
	waited := r.turn.wait.steps
	if !messages.IsGenerated(r.name) || len(r.state.Callers) > 0 || r.history.isEnding() ||
		len(waited) == 0 || slices.ContainsFunc(waited, waitsForMore) {
		return false
	}
	return len(r.history.steps(func(s *step) bool { return isHeld(s, true) })) == 0
}

// arrangeWakeUp sees to it that a message will come, whatever dies after this commit.
func (r *Run) arrangeWakeUp(taken int) {
	t := r.turn
	delivered := t.tx.Delivery.Messages
	if s := t.wait.retry; s != nil && s != t.attempted {
		// Its firing may have been used up while the code was at another step.
		t.ops.SetTimerAt(s.tag(), s.until)
	}
	switch {
	case taken < len(delivered):
		t.tx.Continue(taken)
	case t.wait.forTurn && r.streak < maxStreak && r.canKeep(&delivered[taken-1]):
		// That spares the journal a timer for each step.
		t.tx.Continue(taken - 1)
		return
	}
	if t.wait.forTurn {
		t.ops.SetTimer(runs.WakeTimer, 0)
	}
}

// canKeep reports whether a message may be left in the queue. It must do no harm when it comes again, and have no
// failures, which would add up over a long run.
func (r *Run) canKeep(message *messages.Message) bool {
	if message.Attempt > 1 {
		return false
	}
	if message.Type == messages.TypeTimer {
		return message.Name == runs.WakeTimer
	}
	_, isEnded := r.turn.ended[message.Handle]
	return message.ID == r.state.Instance && !isEnded && len(message.Bytes()) <= maxKeptStartBytes
}

// storeState writes the state if it has changed.
func (r *Run) storeState() error {
	t := r.turn
	if r.history.next == 0 {
		// Nothing but stray messages has come.
		return nil
	}
	r.updateState()
	encoded, err := messages.Encode(&r.state)
	if err != nil {
		return fmt.Errorf("encode the run's state: %w", messages.Private(err))
	}
	// Each early signal is kept for the whole time.
	isRenewed := r.state.Status == runs.Pending && r.history.next > t.tx.Delivery.NextRecord
	if bytes.Equal(encoded, r.stored) && !isRenewed {
		return nil
	}
	r.stored = encoded
	command := messages.StateCommand{Value: encoded}
	if r.state.Status.Ended() || r.state.Status == runs.Pending {
		command.TTL = messages.Duration(r.engine.config.Keep)
	}
	if t.stateAt >= 0 {
		t.list()[t.stateAt].StateCommand = command
	} else {
		t.ops.Add(messages.Op{Kind: messages.OpSetState, StateCommand: command})
	}
	return nil
}

func (r *Run) updateState() {
	state := &r.state
	if r.progress != nil {
		state.Progress = omitNull(r.progress)
		r.progress = nil
	}
	state.Waiting = nil
	for _, s := range r.turn.wait.steps {
		if len(state.Waiting) < maxWaitingNames && !slices.Contains(state.Waiting, s.id.name) {
			state.Waiting = append(state.Waiting, s.id.name)
		}
	}
	if state.Status == runs.Running || state.Status == runs.Waiting {
		state.Status = runs.Running
		if len(state.Waiting) > 0 {
			state.Status = runs.Waiting
		}
	}
}
