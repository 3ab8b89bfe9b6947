package worker

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/carry"
	"github.com/parley/parley/messages/client"
)

// Turn is what a [Worker]'s handler works with. Through [Tx] it has the operations of
// [client.Ops], such as Begin, Post and SetTimer, and is a [client.Store] for shared state.
type Turn[S any] struct {
	*Tx
	// State is the group's, or the zero value if it has none. Change it in place: it is written
	// with the commit if its JSON differs, along with the stored fields that S lacks.
	State S
	// Message is the one being handled. Its ID is the idempotency key for what is done outside the turn.
	Message *messages.Message

	cleared, renewed bool
}

// Sender returns the dialog on which the message came. A group's timer has none, and using that
// fails the turn.
func (t *Turn[S]) Sender() client.Dialog {
	if t.Message.Handle == "" {
		t.fail(fmt.Errorf("timer %s has no sender; use Origin or Dialog", messages.Quote(t.Message.Name)))
	}
	return t.On(t.Message.Handle)
}

// Reply sends on the dialog on which the message came, and returns it for more. A reply to a post
// goes nowhere. It takes [client.BestEffort].
func (t *Turn[S]) Reply(content client.Content, options ...client.OpOption) client.Dialog {
	return t.Sender().Send(content, options...)
}

// ClearState sets State to its zero value and, if it stays so, removes it from the broker. The
// fields that S lacks go in either case. A named group takes memory until its state is cleared.
func (t *Turn[S]) ClearState() {
	var zero S
	t.State = zero
	t.cleared = true
}

// load returns the state as this program writes it, so that another's spelling is not a change.
func (t *Turn[S]) load(own *carry.Own[S]) ([]byte, error) {
	var stored []byte
	if t.hasState() {
		stored = t.Delivery.State
		if err := json.Unmarshal(stored, &t.State); err != nil {
			return nil, fmt.Errorf("decode the group's state: %w", messages.Private(err))
		}
	}
	if before := own.Before(stored); before != nil {
		return before, nil
	}
	return encodeState(&t.State)
}

func (t *Turn[S]) hasState() bool {
	return len(t.Delivery.State) > 0 && string(t.Delivery.State) != "null"
}

func (t *Turn[S]) store(w *Worker[S], before []byte) error {
	after, err := encodeState(&t.State)
	if err != nil {
		return err
	}
	w.written.Note(after)
	switch {
	case t.cleared:
		if zero, _ := encodeState(new(S)); bytes.Equal(after, zero) {
			after = []byte("null")
		}
		if bytes.Equal(after, t.Delivery.State) && !t.renewed || string(after) == "null" && !t.hasState() {
			return nil
		}
	case bytes.Equal(after, before):
		if !t.renewed || !t.hasState() {
			return nil
		}
		after = t.Delivery.State
	case t.hasState():
		after, err = carry.Merge[S](t.Delivery.State, before, after)
		if err != nil {
			return fmt.Errorf("write the group's state: %w", err)
		}
	}
	t.write(after, w.stateTTL)
	return nil
}

func encodeState[S any](state *S) ([]byte, error) {
	encoded, err := json.Marshal(state)
	if err != nil {
		return nil, fmt.Errorf("encode the group's state: %w", messages.Private(err))
	}
	return encoded, nil
}
