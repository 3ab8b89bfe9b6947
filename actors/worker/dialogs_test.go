package worker_test

import (
	"context"
	"strconv"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// receivesOf drains with one reader, whose requests each travel alone, and counts its receives beyond
// the two of any drain: one that finds work, and one that finds none.
func (r rig) receivesOf(handler worker.Handler) int {
	r.t.Helper()
	conn := r.Connect()
	service := client.New(conn, "s")
	defer service.Close()
	seen, err := conn.SubscribeSync(service.Subjects().API(messages.VerbReceive, "s"))
	r.check(err)
	_, err = worker.Drain(r.t.Context(), service, handler, worker.MaxReaders(1))
	r.check(err)
	r.check(conn.Flush())
	count, _, err := seen.Pending()
	r.check(err)
	return count - 2
}

// fanOut gives group g a dialog that "caller" began, and after it so many with a number as their label.
func (r rig) fanOut(count int) {
	r.Do("caller", func(ops *client.Ops) { ops.Begin("s", client.ToGroup("g")).Send(note.New("")) })
	r.Do("s", func(ops *client.Ops) {
		for i := range count {
			ops.Begin("callee", client.Group("g"), client.Label(strconv.Itoa(i)))
		}
	})
}

// relay passes a note on to the origin and to the dialog that it names, if it names one.
func relay() *worker.Worker[int] {
	return onNote(func(_ context.Context, t *turn, label string) error {
		if label != "" {
			t.Origin().Send(note.New(label))
			t.Dialog(label).Send(note.New(label))
		}
		return nil
	})
}

func TestOriginAndDialogCostNoRequest(t *testing.T) {
	r := newRig(t)
	r.fanOut(3)
	r.post("g", "0", "1", "2")
	r.want("0 3 3", r.receivesOf(relay()), len(r.Receive("caller")), len(r.Receive("callee")))
}

func TestOnlyADialogBeyondThoseBroughtCostsARequest(t *testing.T) {
	r := newRig(t)
	r.fanOut(40)
	r.post("g", "30", "31")
	w := relay()
	requests := r.receivesOf(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		if tx.Delivery.Endpoints != nil || tx.Delivery.MoreEndpoints {
			t.Error("the delivery lists endpoints unasked")
		}
		err := w.Handle(ctx, tx)
		if _, err := worker.Rerun(ctx, w, tx.Recording()); err != nil {
			t.Error(err)
		}
		return err
	}))
	r.want("1 2 2", requests, len(r.Receive("caller")), len(r.Receive("callee")))
}

func TestEndpointsAreBroughtAgainOnceATurnLooksForOne(t *testing.T) {
	r := newRig(t)
	r.fanOut(1)
	r.post("g", append(make([]string, 65), "0", "0", "0")...)
	r.want("1 3", r.receivesOf(relay()), len(r.Receive("caller")))
}
