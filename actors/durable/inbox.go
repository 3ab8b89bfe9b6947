package durable

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

const faults = client.Type[messages.DialogError](messages.TypeError)

// takeMessages takes in the first of a delivery's messages, as many as the commit has room for, and returns
// their number.
//
// A step that the run is at goes before the messages, since it may have been under way at a crash and must get
// its record. Only a cancel goes before it, where no earlier turn can have begun that step.
func (r *Run) takeMessages(delivered []messages.Message) int {
	t := r.turn
	if r.cancelGoesFirst(delivered) {
		t.commitBeforeStep()
	}
	used := 0
	hasAdvanced := false
	for i := range delivered {
		message := &delivered[i]
		if used >= t.maxBytes || t.err != nil {
			return i
		}
		hasLooked := i == 0 && t.tx.Continued()
		if i == len(delivered)-1 && r.mayHideStart(message) && !hasLooked && !t.tx.Delivery.Rated {
			return i
		}
		// Before a cancel, the code gets to see the outcomes that came earlier, and can register their undos.
		if !r.onlyWakes(message) && (!hasAdvanced || r.isCancel(message)) {
			r.advance()
			hasAdvanced = true
		}
		before := t.size()
		r.take(message)
		used += t.size() - before
	}
	return len(delivered)
}

func (r *Run) cancelGoesFirst(delivered []messages.Message) bool {
	if r.turn.tx.Continued() {
		return slices.ContainsFunc(delivered, func(message messages.Message) bool { return r.isCancel(&message) })
	}
	// A parent's cancel overtakes the start that has been kept to wake the run, so its place proves nothing.
	mayHaveOvertaken := delivered[0].Type == messages.TypeError && r.state.Status == runs.Running
	return r.isCancel(&delivered[0]) && !mayHaveOvertaken
}

// mayHideStart reports whether a message is a dialog's error that may have overtaken a start. Taking it alone would
// end the dialog with that unread. If the start has had a turn that was lost, the next one would then repeat the
// first step under another key.
func (r *Run) mayHideStart(message *messages.Message) bool {
	return r.state.Status == runs.Pending && message.Type == messages.TypeError && message.Label == "" &&
		message.Attempt == 1
}

// onlyWakes reports whether a message leaves no record that a step would have to wait for.
func (r *Run) onlyWakes(message *messages.Message) bool {
	if message.Type != messages.TypeTimer {
		return message.Label == "" && r.engine.isStart(message.Type)
	}
	s := r.tagged(message.Name)
	return s == nil || s.status == runs.Retrying
}

func (r *Run) isCancel(message *messages.Message) bool {
	if message.Label != "" {
		return false
	}
	return message.Type == runs.TypeCancel || message.Handle == r.state.Parent && cancelsCall(message)
}

// cancelsCall reports whether a message tells that the other side has cancelled its call.
func cancelsCall(message *messages.Message) bool {
	if message.Type != messages.TypeError {
		return false
	}
	fault, _ := faults.Read(message) // The broker wrote it.
	return fault.Code == runs.CodeCancelled
}

func (r *Run) take(message *messages.Message) {
	isWithdrawn := r.turn.ended[message.Handle]
	switch {
	case message.Type == messages.TypeTimer:
		r.takeFiring(message)
	case message.Label != "":
		r.takeAnswer(message)
	case message.Type == messages.TypeEnd || message.Type == messages.TypeError:
		r.takeDialogEnd(message)
	case isWithdrawn:
		// Its caller's cancel has overtaken it.
	case r.engine.isStart(message.Type) && r.state.Status == runs.Pending:
		r.takeStart(message)
	case r.lacksName(message):
		r.reject(message, runs.CodeBadInput, "name the run in Parley-Group, or with --group")
	case r.engine.isStart(message.Type) || message.Type == runs.TypeAwait:
		r.takeCaller(message)
	case r.state.Status.Ended():
		r.refuse(message, runs.CodeEnded, fmt.Sprintf("the run has ended as %s", r.state.Status))
	case message.Type == runs.TypeCancel:
		reason, err := decode[string](bodyOf(message))
		if err != nil {
			reason = string(message.Bytes())
		}
		r.cancel(reason)
		r.accept(message)
	default:
		r.takeSignal(message)
	}
}

// lacksName reports whether a post or call has named no run, and so has come to a group that no start will reach.
func (r *Run) lacksName(message *messages.Message) bool {
	isPostOrCall := message.OneWay || message.From == messages.FromCall
	return r.state.Status == runs.Pending && isPostOrCall && strings.HasPrefix(r.Name(), messages.GeneratedPrefix)
}

func (r *Run) takeSignal(message *messages.Message) {
	body := bodyOf(message)
	if err := r.turn.checkValue(body); err != nil {
		r.reject(message, runs.CodeTooLarge, "record the signal: "+err.Error())
		return
	}
	r.append(&runs.Record{Kind: runs.KindSignal, Name: strings.Clone(message.Type), Value: body})
	r.turn.commitBeforeStep()
	r.accept(message)
}

// bodyOf returns a copy of a message's body as JSON. Other text becomes a string, and bytes what a []byte takes.
func bodyOf(message *messages.Message) messages.JSON {
	body := message.Bytes()
	var encoded []byte
	switch {
	case len(body) == 0:
	case message.JSON != nil || messages.CheckJSON(body) == nil:
		encoded = bytes.Clone(body)
	case utf8.Valid(body):
		encoded, _ = json.Marshal(string(body)) // Any string has JSON.
	default:
		encoded, _ = json.Marshal(body) // So have any bytes.
	}
	return encoded
}

func (r *Run) takeStart(message *messages.Message) {
	input := bodyOf(message)
	if err := r.turn.checkValue(input); err != nil {
		r.reject(message, runs.CodeTooLarge, "record the run's input: "+err.Error())
		return
	}
	if err := r.engine.checkInput(input); err != nil {
		// A body that is not JSON was tried as a string, so the decoder's error would mislead.
		if refusal := messages.CheckJSON(message.Bytes()); refusal != nil && len(message.Bytes()) > 0 {
			err = fmt.Errorf("it is not JSON: %s", refusal.Message)
		}
		r.reject(message, runs.CodeBadInput, "decode the run's input: "+err.Error())
		return
	}
	version := r.engine.config.Version
	r.append(&runs.Record{Kind: runs.KindStart, Version: version, Value: input})
	r.state.Status = runs.Running
	r.state.Instance = strings.Clone(message.ID)
	r.state.Version = version
	r.state.StartedAt = message.SentAt
	r.takeCaller(message)
	if len(r.state.Callers) > 0 && message.From != messages.FromCall {
		r.state.Parent = r.state.Callers[0]
	}
	// Idempotency keys derive from the start, so it is committed first where it could be lost with its turn: a
	// parent's cancel withdraws its start, and under a rate limit a turn cannot look behind an error.
	if r.state.Parent != "" || !message.OneWay && r.turn.tx.Delivery.Rated {
		r.turn.commitBeforeStep()
	}
}

// takeCaller takes a message that asks for the run's result.
func (r *Run) takeCaller(message *messages.Message) {
	_, hasLeft := r.turn.ended[message.Handle]
	switch callers := r.state.Callers; {
	case message.OneWay || hasLeft || slices.Contains(callers, message.Handle):
	case r.state.Status.Ended():
		r.answer(message.Handle)
	case r.state.Status == runs.Pending:
		r.refuse(message, runs.CodeNoRun, "the run has not been started, or its result is no longer kept")
	case len(callers) >= messages.MaxRunCallers:
		r.refuse(message, runs.CodeTooManyCallers,
			fmt.Sprintf("%d callers await the run already; read its state instead", len(callers)))
	default:
		r.state.Callers = append(r.state.Callers, strings.Clone(message.Handle))
	}
}

// takeDialogEnd takes the end or the failure of a dialog that another service has begun.
func (r *Run) takeDialogEnd(message *messages.Message) {
	if r.isCancel(message) {
		r.cancel("its caller has cancelled the call")
	}
	if r.removeCaller(message.Handle) {
		// The start may still be in the queue, to wake the run.
		r.turn.endDialog(message.Handle, client.Discard())
	} else {
		r.turn.endDialog(message.Handle)
	}
	r.turn.noteEnded(message.Handle, cancelsCall(message))
}

func (r *Run) removeCaller(handle string) (wasCaller bool) {
	if handle == r.state.Parent {
		r.state.Parent = ""
	}
	place := slices.Index(r.state.Callers, handle)
	if place >= 0 {
		r.state.Callers = slices.Delete(r.state.Callers, place, place+1)
	}
	return place >= 0
}

func (r *Run) cancel(reason string) {
	if r.history.isEnding() || r.state.Status.Ended() {
		return
	}
	text := ErrCancelled.Error()
	if reason != "" {
		text += ": " + reason
	}
	r.append(&runs.Record{Kind: runs.KindCancel, Error: recordable(Fail(runs.CodeCancelled, text))})
	r.turn.commitBeforeStep()
}

// accept answers a signal or a cancel, unless its sender awaits the result on that dialog.
func (r *Run) accept(message *messages.Message) {
	if message.OneWay || slices.Contains(r.state.Callers, message.Handle) {
		return
	}
	// Another contract may lack the type.
	if message.Contract == messages.DefaultContract {
		r.turn.reply(runs.TypeAccepted, nil, message.Handle)
	}
	if message.From == messages.FromCall {
		r.turn.endDialog(message.Handle)
	}
}

// reject fails the dialog of a message that cannot be used. A post becomes a dead letter by that.
func (r *Run) reject(message *messages.Message, code int64, text string) {
	r.removeCaller(message.Handle)
	r.turn.failDialog(message.Handle, code, text)
}

// refuse drops a post, so that a signal which has lost its race is no dead letter.
func (r *Run) refuse(message *messages.Message, code int64, text string) {
	if !message.OneWay {
		r.turn.failDialog(message.Handle, code, text, client.Discard())
	}
}

// tagged returns the step that has this timer or label, unless it has ended.
func (r *Run) tagged(tag string) *step {
	name, number, _ := runs.ParseTag(tag)
	s := r.history.byNumber[number]
	if s == nil || s.id.name != name || s.status.Ended() || r.state.Status.Ended() {
		return nil
	}
	return s
}

func (r *Run) takeFiring(message *messages.Message) {
	s := r.tagged(message.Name)
	if s == nil || !s.hasTimer() {
		return
	}
	r.turn.fired = s
	switch {
	case s.status == runs.Retrying:
		return
	case r.history.isEnding():
		// The code may have been told that it is cancelled, and must be told the same each time.
		r.withdraw(s, runs.Cancelled, nil)
	case s.kind == runs.KindCall:
		r.withdraw(s, runs.Failed, &Error{Code: runs.CodeTimeout, Text: "the call has timed out"})
	default:
		r.update(s, runs.Record{})
	}
	r.turn.commitBeforeStep()
}

// takeAnswer takes a message on a dialog that a run has begun. The first is the call's outcome.
func (r *Run) takeAnswer(message *messages.Message) {
	s := r.tagged(message.Label)
	isAwaited := s != nil && s.isOpenCall() && message.Handle == r.handleOf(s)
	if isAwaited && message.Type == messages.TypeError {
		// An answer that the error has overtaken stays as a dead letter.
		r.turn.endDialog(message.Handle)
	} else {
		r.turn.endDialog(message.Handle, client.Discard())
	}
	if !isAwaited {
		return
	}
	record := runs.Record{Type: strings.Clone(message.Type), Value: bodyOf(message)}
	if err := r.turn.checkValue(record.Value); err != nil {
		record = runs.Record{Status: runs.Failed}
		record.Error = recordable(Fail(runs.CodeTooLarge, "record the answer: "+err.Error()))
	}
	switch {
	case r.history.isEnding():
		record.Status = runs.Cancelled
		record.Error = nil
	case message.Type == messages.TypeError:
		fault, _ := faults.Read(message) // The broker wrote it.
		text := messages.Clip(cmp.Or(fault.Description, "the dialog has failed"), messages.MaxReasonBytes)
		record = runs.Record{Status: runs.Failed, Error: &Error{Code: fault.Code, Text: text}}
	}
	r.cancelTimer(s)
	r.update(s, record)
	r.turn.commitBeforeStep()
}
