package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

func TestATraceFollowsARedriveAndNotTheRestOfItsDialog(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"begin","to":"orders","group":"cart","to_group":"ann"},
			{"op":"send","type":"hello"}`)
		r.turn("orders", `{"op":"set_state","value":"greeted"}`)
		r.commit("billing", "", `{"op":"post","to":"orders","to_group":"ann","type":"paid"}`)
		r.turn("orders", `{"op":"send","handle":"~t1","type":"receipt"}`)
		r.operate(messages.VerbSkip, `{"service":"shop","group":"cart"}`)
		r.operate(messages.VerbDeadRedrive, `{"all":true}`)
		r.turn("shop", `{"op":"set_state","value":"told"}`)
		r.commit("orders", "", `{"op":"send","handle":"~t1","type":"unrelated"}`)

		trace := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d2"}))
		expectLines(t, steps(trace), `
billing>orders message 2 on ~d2: paid
>orders consumed message 2 on ~d2
orders>shop message 3 on ~d1: receipt
>shop dropped message 3 on ~d1 unconsumed
orders>shop message 4 on ~d1: receipt
>shop redrove dead letter 3 on ~d1
>shop consumed message 4 on ~d1
>shop set its state to "told"`)
	})
}

func TestTheLogOfADialogFollowsItsMessageAsAPost(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"post","to":"billing","to_group":"g"}`)
		r.fail("billing", "no luck")
		r.operate(messages.VerbSkip, `{"service":"billing","group":"g"}`)
		r.operate(messages.VerbDeadRedrive, `{"all":true}`)
		r.snapshot()
		r.turn("billing", "")
		last := replay.AtPosition(r.Position())
		for _, query := range []replay.Query{{Backward: true}, {Since: last}} {
			query.Dialog = "d1"
			entries := all(r.history().Log(t.Context(), query))
			if len(entries) == 0 || entries[0].Facts[0].Kind != replay.Consumed {
				t.Errorf("%+v gave %+v", query, entries)
			}
		}
	})
}

func TestATraceFollowsUnreadMessagesThatWereSetAside(t *testing.T) {
	story(t, func(r *rig) {
		const unread = messages.MaxUnreadAtOnce + 1
		r.commit("shop", "", `{"op":"begin","to":"orders","to_group":"g"}%s`, strings.Repeat(`,{"op":"send"}`, unread))
		r.commit("orders", "", `{"op":"end","handle":"~t1"}`)
		r.snapshot()
		r.pass(0)
		r.operate(messages.VerbDeadRedrive, `{"ids":[2]}`)
		r.turn("orders", `{"op":"set_state","value":"handled"}`)
		var told []string
		trace := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d1", MaxSteps: 2 * unread}))
		for _, step := range trace.Steps {
			told = append(told, step.Label)
		}
		wanted := []string{fmt.Sprintf("became %d dead letters", unread), "redrove dead letter 2", `"handled"`}
		for _, want := range wanted {
			if !strings.Contains(strings.Join(told, "\n"), want) {
				t.Errorf("the trace lacks %q; it ends in %q", want, told[unread:])
			}
		}
	})
}
