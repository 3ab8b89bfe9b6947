package program

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/handler"
)

// MaxTurns is the most that a process may ask to hold at once.
const MaxTurns = 1000

func newTurn(number uint64, tx *worker.Tx, message *messages.Message) handler.Turn {
	return handler.Turn{
		Turn: number, Service: tx.Service(), Time: tx.Now().UTC(), Group: tx.Group(), State: groupState(tx),
		Message: message, Endpoints: tx.Delivery.Endpoints, MoreEndpoints: tx.Delivery.MoreEndpoints,
		Trace: tx.Trace(),
	}
}

// sharedResult answers a command of shared state, in a process that has asked for many turns.
type sharedResult struct {
	Turn   uint64                `json:"turn"`
	Shared *messages.StateResult `json:"shared,omitzero"`
	Error  string                `json:"error,omitzero"`
}

// answer is a line from the program.
type answer struct {
	handler.Answer
	// MaxTurns has a line to itself.
	MaxTurns *int `json:"max_turns"`

	// tagged tells that the process has asked for many turns, so the result of Shared names its turn.
	tagged bool
	// failure fails the turn whatever this last answer says.
	failure error
}

func (a *answer) decode(line []byte) error {
	if line[0] != '{' {
		return errors.New("an answer is a JSON object on one line; write logs to standard error")
	}
	switch refusal := messages.DecodeRequest(line, a); {
	case refusal != nil:
		return errors.New(refusal.Message)
	case a.MaxTurns != nil:
		return a.checkMaxTurns()
	case a.Rollback != nil && a.Rollback.Release && (a.Rollback.GiveUp || a.Rollback.Delay != nil):
		return errors.New(`"release" goes only with "reason"`)
	case a.Ops != nil && a.Rollback == nil && a.Shared == nil, a.Ops == nil && (a.Rollback == nil) != (a.Shared == nil):
		return nil
	}
	return errors.New(`an answer has exactly one of "ops", "rollback" and "shared"`)
}

func (a *answer) checkMaxTurns() error {
	switch {
	case a.Turn != 0 || a.Ops != nil || a.Rollback != nil || a.Shared != nil:
		return errors.New(`"max_turns" has a line to itself`)
	case *a.MaxTurns < 1 || *a.MaxTurns > MaxTurns:
		return fmt.Errorf(`"max_turns" must be from 1 to %d`, MaxTurns)
	}
	return nil
}

// apply adds the operations to the turn, or returns the error that rolls it back.
func (a *answer) apply(tx *worker.Tx, stateTTL messages.Duration) error {
	if a.failure != nil {
		return a.failure
	}
	if a.Rollback != nil {
		return failureOf(a.Rollback)
	}
	// The program counts its own operations, and does not see those that came before.
	before, _ := tx.List()
	renumber := func(handle *string) {
		if digits, found := strings.CutPrefix(*handle, messages.BegunPrefix); found {
			if index, err := strconv.ParseUint(digits, 10, 16); err == nil {
				*handle = messages.BegunBy(len(before) + int(index))
			}
		}
	}
	for _, op := range a.Ops {
		renumber(&op.Handle)
		renumber(&op.Related)
		for i := range op.Handles {
			renumber(&op.Handles[i])
		}
		if op.Kind == messages.OpSetState && op.TTL == 0 && string(op.Value) != "null" {
			op.TTL = stateTTL
		}
		tx.Add(op)
	}
	return nil
}

func failureOf(r *handler.Rollback) error {
	reason := errors.New("the program gave no reason")
	if r.Reason != "" {
		reason = errors.New(r.Reason)
	}
	switch {
	case r.Release:
		return worker.NotForMe(reason)
	case r.GiveUp:
		return worker.GiveUp(reason)
	case r.Delay != nil:
		return worker.RetryAfter(time.Duration(*r.Delay), reason)
	}
	return reason
}
