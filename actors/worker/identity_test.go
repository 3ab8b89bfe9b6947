package worker_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func TestAnExportedTurnHasTheIDThatItsHandlerSaw(t *testing.T) {
	r := newRig(t)
	var ids []string
	pay := func(_ context.Context, t *turn) error {
		ids = append(ids, t.Message.ID)
		if t.Message.Attempt == 1 {
			return errors.New("try again")
		}
		t.Post("callee", note.New(t.Message.ID))
		return nil
	}
	w := worker.New[int]()
	w.OnOther(pay)
	r.post("g", "")
	r.Do("s", func(ops *client.Ops) { ops.SetTimer("bell", 0, client.Group("h")) })
	r.drain(w)
	r.Advance(time.Second)
	r.drain(w)
	r.want("4 true true true", len(ids), ids[0] == ids[2], ids[1] == ids[3], ids[0] != ids[1])

	for i, exported := range r.Turns("s") {
		line, err := messages.Encode(exported)
		r.check(err)
		read, err := worker.DecodeCase("case", bytes.NewReader(line))
		r.check(err)
		r.want("[]", read[0].Rerun(t.Context(), w).Differences)
		r.want(ids[i], ids[len(ids)-1])
	}
	r.want("8", len(ids))
}

func TestOnAForkATurnGoesByItsClock(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	r.Do("s", func(ops *client.Ops) { ops.SetTimer("bell", 24*time.Hour, client.Group("g")) })
	fork, err := actors.Fork(ctx, store.Connect(r.Admin(), "main"), actors.ForkConfig{
		Position: 2, Time: r.Now(), Logger: slog.New(slog.DiscardHandler),
	})
	r.check(err)
	defer func() { r.check(fork.Stop()) }()
	conn, err := fork.Connect()
	r.check(err)
	_, err = client.NewAdmin(conn).AdvanceClock(ctx, messages.ClockAdvance{By: messages.Duration(48 * time.Hour)})
	r.check(err)
	var now time.Time
	_, err = worker.Drain(ctx, client.New(conn, "s"), worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		now = tx.Now()
		return nil
	}))
	r.check(err)
	r.want("48h0m0s", now.Sub(r.Now()))
}
