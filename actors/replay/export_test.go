package replay_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func TestARerunKnowsTextThatWasRecordedAsJSON(t *testing.T) {
	story(t, func(r *rig) {
		const sent = `{"b": 1, "a": 2}`
		r.operate(messages.VerbApply, `{"message_types":{"charge":{"validation":"json"}}}`)
		r.commit("shop", "", `{"op":"post","to":"orders"}`)
		r.turn("orders", `{"op":"post","to":"billing","type":"charge","body_text":%[2]q}`, sent)
		turn := all(r.history().Export(t.Context(), replay.ExportQuery{Service: "orders"}))[0]

		for text, differs := range map[string]bool{sent: false, `{"b": 1}`: true, "no JSON": true} {
			handler := worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
				tx.Post("billing", client.Text("charge", text))
				return nil
			})
			if got := turn.Rerun(t.Context(), handler).Differences; (len(got) > 0) != differs {
				t.Errorf("a handler that sends %s has the differences %q", text, got)
			}
		}
	})
}

func TestATurnFromAnOlderParleyIsNotSaidToBeUnchanged(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"post","to":"orders"}`)
		r.turn("orders", `{"op":"set_state","value":1}`)
		r.work.Entries[len(r.work.Entries)-1].Cause.Operations = nil
		turn := all(r.history().Export(t.Context(), replay.ExportQuery{Service: "orders"}))[0]
		idle := worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil })
		if got := turn.Rerun(t.Context(), idle).Differences; turn.OpsKept != worker.NoOps || len(got) != 1 {
			t.Errorf("the turn has %q of its operations, and the differences %q", turn.OpsKept, got)
		}
	})
}

func TestTheValueOfACommandThatFailsIsNotJournalled(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"post","to":"orders"}`)
		r.turn("orders",
			`{"op":"state","command":"TryUpdate","key":"absent","value":"hunter2","ttl":"1h","throw":false}`)
		for _, stored := range all(r.history().Scan(t.Context(), replay.Query{})) {
			if bytes.Contains(must(stored.MarshalVT()), []byte("hunter2")) {
				t.Errorf("position %d has the value", stored.Position)
			}
		}
	})
}
