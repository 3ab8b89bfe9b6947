// Package verdict lets a durable function tell its worker that a refused commit is not worth trying again. A handler
// has returned by then, so its error cannot say that.
package verdict

import "context"

// Slot holds the verdict on one reader's latest commit. It belongs to that reader's goroutine.
type Slot struct{ err error }

type slotKey struct{}

// Attach returns a context under which [Give] fills the slot.
func (s *Slot) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, slotKey{}, s)
}

// Take empties the slot, and returns what it held, or nil.
func (s *Slot) Take() error {
	err := s.err
	s.err = nil
	return err
}

// Give has a turn fail with this error in place of its commit's refusal. Call it from a function given to Tx.After,
// with the turn's context. It does nothing where no worker runs the turn, as in a rerun.
func Give(ctx context.Context, err error) {
	if slot, found := ctx.Value(slotKey{}).(*Slot); found {
		slot.err = err
	}
}
