package replay_test

import (
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

func (r *rig) call(to string) {
	in := &broker.Inbound{
		Caller:  broker.Caller{Name: messages.FromCall, ReplyTo: "_INBOX.x"},
		Timeout: messages.DefaultCallTimeout,
	}
	in.Commit = &messages.Commit{Ops: []messages.Op{{Kind: messages.OpPost, To: to, ToGroup: "g"}}}
	r.HandleCall(in)
	r.step()
}

func TestWhyTellsOfAnUnansweredCall(t *testing.T) {
	story(t, func(r *rig) {
		r.call("orders")
		r.turn("orders", "")
		why := must(replay.Why(t.Context(), must(r.history().At(t.Context(), replay.At{})), "orders", "g"))
		first := why.Findings[0]
		if first.Obstacle != replay.OwesAnswer || first.Text != "orders g owes an answer to the call on ~d1." {
			t.Errorf("got %+v", why.Findings)
		}
	})
}

func TestTheLogTellsACallPlainly(t *testing.T) {
	story(t, func(r *rig) {
		r.call("orders")
		r.pass(time.Minute)
		var causes []string
		for _, entry := range all(r.history().Log(t.Context(), replay.Query{})) {
			causes = append(causes, entry.Text)
			for _, fact := range entry.Facts {
				if strings.Contains(fact.Text, "_INBOX") {
					t.Errorf("the reply subject shows in: %s", fact.Text)
				}
			}
		}
		expectLines(t, causes, `
an operator ran apply
a caller called orders
the broker acted on its own
a call was answered, failed or timed out`)
	})
}
