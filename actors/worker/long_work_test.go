package worker_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
)

func TestContinueKeepsTheGroupAndItsMessage(t *testing.T) {
	r := newRig(t)
	r.post("long", "work")
	r.post("other", "work")
	var groups, read []string
	var continued []bool
	r.drain(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		groups = append(groups, tx.Group())
		continued = append(continued, tx.Continued())
		if tx.Group() == "long" && tx.Delivery.NextRecord < 3 {
			tx.SetState(1)
			tx.Append(tx.Delivery.NextRecord)
			tx.Continue(0)
			return nil
		}
		for record, err := range tx.Records(ctx, 1) {
			if err != nil {
				return err
			}
			read = append(read, string(record.Value))
		}
		return nil
	}))
	if !slices.Equal(groups, []string{"long", "long", "long", "long", "other"}) {
		t.Errorf("the turns were of %q", groups)
	}
	if !slices.Equal(continued, []bool{false, true, true, true, false}) {
		t.Errorf("Continued gave %v", continued)
	}
	if !slices.Equal(read, []string{"1", "2"}) {
		t.Errorf("read the records %q", read)
	}
}

func TestTryTakesBackOperationsButNotReads(t *testing.T) {
	r := newRig(t)
	r.post("g", "work")
	var seen []int
	r.drain(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		tx.Post("callee", note.New("kept"))
		_ = tx.Try(func() error {
			tx.Post("callee", note.New("taken back"))
			sum, err := total.Increment(ctx, tx, 1)
			seen = append(seen, sum)
			if len(seen) == 1 {
				err = total.AddOrUpdate(ctx, r.Client("caller"), 10)
			}
			return errors.Join(err, errors.New("it fails"))
		})
		return nil
	}))
	if !slices.Equal(seen, []int{1, 11}) {
		t.Errorf("the runs saw %v, but a change of the key must run the turn again", seen)
	}
	if stored, _, err := total.TryGetValue(t.Context(), client.Store(r.Client("caller"))); err != nil || stored != 10 {
		t.Errorf("the key has %d, %v", stored, err)
	}
	if got := r.Receive("callee"); len(got) != 1 || string(got[0].Bytes()) != `"kept"` {
		t.Errorf("the callee got %v", got)
	}
}
