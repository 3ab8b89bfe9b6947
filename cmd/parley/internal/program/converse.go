package program

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/handler"
)

// SlowAnswer is when the log points to the usual cause of a program that hangs.
const SlowAnswer = 10 * time.Second

// converse gives a turn's process the message, and serves it shared state. It returns once the process
// has given its last answer, or else is gone.
func (d *dispatcher) converse(ctx context.Context, t *turn, tx *worker.Tx, message *messages.Message) (*answer, error) {
	defer context.AfterFunc(ctx, func() { d.giveUpOn(t) })()
	slow := time.NewTimer(SlowAnswer)
	defer slow.Stop()
	c := t.child
	err := send(c, newTurn(t.number, tx, message))
	// failure is that of a command, of which the program has been told.
	var failure error
	for err == nil {
		got := t.next(slow.C, tx)
		switch {
		case got == nil:
			return nil, c.reason
		case got.Shared == nil:
			got.failure = failure
			return got, nil
		}
		var result messages.StateResult
		failure = cmp.Or(failure, context.Cause(ctx))
		if failure == nil {
			result, failure = tx.SharedState(ctx, *got.Shared)
		}
		switch {
		case got.tagged && failure == nil:
			err = send(c, sharedResult{Turn: t.number, Shared: &result})
		case got.tagged:
			err = send(c, sharedResult{Turn: t.number, Error: failure.Error()})
		case failure == nil:
			err = send(c, result)
		default:
			err = failure
		}
	}
	d.retire(c)
	c.kill()
	return nil, err
}

// next returns the turn's next line, or nil if its process is gone.
func (t *turn) next(slow <-chan time.Time, tx *worker.Tx) *answer {
	for {
		select {
		case got := <-t.answers:
			return got
		case <-slow:
			const text = "the program has not answered yet; does it end its line, and flush its output?"
			tx.Logger().Warn(text, "waited", SlowAnswer)
		case <-t.child.gone:
			if len(t.answers) == 0 {
				return nil
			}
		}
	}
}

func send[Line handler.Turn | sharedResult | messages.StateResult](c *child, line Line) error {
	encoded, err := messages.Encode(line)
	if err != nil {
		return fmt.Errorf("encode a line for the program: %w", err)
	}
	c.write(encoded)
	return nil
}

// groupState shows what an earlier message of the same turn has set.
func groupState(tx *worker.Tx) messages.JSON {
	ops, _ := tx.List() // The error waits for the end of the turn.
	for _, op := range slices.Backward(ops) {
		if op.Kind == messages.OpSetState && (op.Group == "" || op.Group == tx.Group()) {
			return op.Value
		}
	}
	return tx.Delivery.State
}
