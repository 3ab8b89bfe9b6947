package replay_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

// told returns the log after a position.
func (r *rig) told(after uint64) (lines []string) {
	for _, entry := range all(r.history().Log(r.t.Context(), replay.Query{Since: replay.AtPosition(after + 1)})) {
		lines = append(lines, entry.Text)
		for _, fact := range entry.Facts {
			lines = append(lines, "  "+fact.Place()+": "+fact.Text)
		}
	}
	return lines
}

// why asks about the latest position.
func (r *rig) why(service, group string) (lines []string) {
	moment := must(r.history().At(r.t.Context(), replay.At{}))
	for _, finding := range must(replay.Why(r.t.Context(), moment, service, group)).Findings {
		lines = append(lines, finding.Text)
	}
	return lines
}

func (r *rig) changes(from uint64) (lines []string) {
	text := func(item *replay.Item) string {
		if item == nil {
			return "none"
		}
		return item.Text
	}
	diff := must(r.history().Diff(r.t.Context(), replay.AtPosition(from), replay.At{}, replay.Filter{}))
	for _, change := range diff.Changes {
		lines = append(lines, change.Place+" "+change.What+": "+text(change.Before)+" > "+text(change.After))
	}
	return lines
}

func TestATickIsFollowedThroughItsTopic(t *testing.T) {
	story(t, func(r *rig) {
		r.operate(messages.VerbApply, `{"topics":{"due":{"to":["orders","billing"]}},
			"schedules":{"daily":{"cron":"0 9 * * *","zone":"Europe/Berlin","to":"due","group":"run","type":"bill"}}}`)
		applied := r.Position()
		r.pass(8 * time.Hour)
		r.operate(messages.VerbSchedulePause, `{"name":"daily"}`)
		expectLines(t, r.changes(applied)[:1], `broker schedule daily: next ticks at 2030-01-01T08:00:00Z > is paused`)
		r.operate(messages.VerbDrop, `{"kind":"schedule","name":"daily"}`)
		expectLines(t, r.told(applied), `
schedule daily ticked for 2030-01-01T09:00:00+01:00
  broker: schedule daily next ticks at 2030-01-02T08:00:00Z
  orders run: was posted ~d1 by parley/schedule through topic due
  orders run: got message 1 on ~d1 through topic due: bill
  billing run: was posted ~d2 by parley/schedule through topic due
  billing run: got message 2 on ~d2 through topic due: bill
an operator ran schedule.pause
  broker: schedule daily is paused
an operator ran drop
  broker: changed the catalog
  broker: dropped schedule daily`)

		trace := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d2"}))
		expectLines(t, steps(trace), `parley/schedule>billing message 2 on ~d2 through topic due: bill`)
		if trace.Origin.Schedule != "daily" || trace.Topic != "due" || !slices.Equal(trace.Copies, []string{"~d1"}) {
			t.Errorf("the trace has %+v, topic %q and the copies %q", trace.Origin, trace.Topic, trace.Copies)
		}
	})
}

func TestATraceFollowsATurnToEachSubscriber(t *testing.T) {
	story(t, func(r *rig) {
		r.operate(messages.VerbApply, `{"topics":{"placed":{"to":["shop","billing"]}}}`)
		r.commit("shop", "", `{"op":"post","to":"orders"}`)
		r.turn("orders", `{"op":"post","to":"shop"},{"op":"post","to":"placed"},{"op":"post","to":"shop"}`)
		expectLines(t, steps(must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d1"})))[2:], `
orders>shop message 2 on ~d2: default
orders>shop message 3 on ~d3 through topic placed: default
orders>billing message 4 on ~d4 through topic placed: default
orders>shop message 5 on ~d5: default`)
		causes := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d4"})).CausedBy
		if !slices.Equal(causes, []string{"~d1"}) {
			t.Errorf("the copy was caused by %q", causes)
		}
	})
}

func TestHistoryTellsOfAStateThatExpires(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"set_state","group":"cart","value":1}`)
		start := r.Position()
		r.commit("shop", "", `{"op":"set_state","group":"cart","value":1,"ttl":"1h"}`)
		r.snapshot()
		expectLines(t, r.changes(start), `shop cart state: 1 > 1, until 2030-01-01T01:00:00Z`)
		expectLines(t, r.why("shop", "cart"), `shop cart has state that expires at 2030-01-01T01:00:00Z.`)
		r.pass(time.Hour)
		expectLines(t, r.why("shop", "cart"), `
shop cart does not exist: it has finished, or nothing has reached it.
shop cart had state, which expired at 2030-01-01T01:00:00Z.`)
		expectLines(t, r.told(start), `
shop committed (client shop-1)
  shop cart: set its state to 1, until 2030-01-01T01:00:00Z
the broker acted on its own
  shop cart: lost its state, whose TTL had run out`)

		r.commit("shop", "", `{"op":"set_state","group":"cart","value":2}`)
		expectLines(t, r.why("shop", "cart"), `shop cart has no message to handle, and waits for nothing else.`)
	})
}

func TestWhyTellsOfASideThatGoesByItself(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"begin","to":"orders","group":"cart","to_group":"ann","lifetime":"1h"},
			{"op":"send","type":"progress","best_effort":true}`)
		r.pass(time.Hour)
		r.turn("shop", "")
		r.snapshot()
		expectLines(t, r.why("shop", "cart"), `
shop cart has not ended its side of ~d1, which has been over since 2030-01-01T01:00:00Z.
shop cart has until 2030-01-08T01:00:00Z to end its side of ~d1. `+
			`Then that goes by itself, and leaves what is unread as dead letters.`)
		r.pass(time.Duration(messages.Linger))
		expectLines(t, r.why("orders", "ann"), `
orders ann does not exist: it has finished, or nothing has reached it.
orders ann lost its side of ~d1, which it had not ended long after its lifetime, at 2030-01-08T01:00:00Z.`)
		got := steps(must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d1"})))
		for _, want := range []string{
			"shop>orders message 1 on ~d1: progress (best effort)",
			">orders has until 2030-01-08T01:00:00Z to end its side of ~d1",
		} {
			if !slices.Contains(got, want) {
				t.Errorf("%q is not among %q", want, got)
			}
		}
	})
}

func TestATraceKeepsATimerWhoseClockIsSetBack(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"post","to":"orders","to_group":"ann"}`)
		r.pass(time.Hour)
		r.turn("orders", `{"op":"timer","name":"renew","at":"2030-01-01T02:00:00Z"}`)
		r.SetTime(dawn)
		r.step()
		r.pass(time.Hour)
		r.pass(time.Hour)
		expectLines(t, steps(must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d1"})))[2:], `
>orders set timer renew for 2030-01-01T02:00:00Z (a fixed time)
>orders set timer renew for 2030-01-01T02:00:00Z (a fixed time)
>orders timer renew fired, as message 2`)
	})
}

func TestAPastStateNamesTheLimitsOfItsService(t *testing.T) {
	story(t, func(r *rig) {
		r.operate(messages.VerbApply, `{"services":{"pay":{"limits":[
			{"concurrent":20},{"concurrent":2,"rate":"5/s","per_header":"merchant"}]}}}`)
		r.commit("shop", "", `{"op":"post","to":"pay","to_group":"a"}`)
		expectLines(t, r.why("pay", "a")[1:],
			`pay a may have waited for a limit of its service: 20 at once; 2 at once and 5/s for each merchant.`)
	})
}

func TestARerunComparesMomentsTTLsAndBestEffort(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("orders", "", `{"op":"set_state","group":"ann","value":1,"ttl":"1h"}`)
		r.commit("shop", "", `{"op":"begin","to":"orders","to_group":"ann"},{"op":"send"}`)
		const (
			timer = `{"op":"timer","name":"t","at":"2030-03-01T09:00:00+01:00"}`
			send  = `{"op":"send","handle":"~t1","best_effort":true}`
			state = `{"op":"set_state","value":1}`
		)
		r.turn("orders", timer+","+send+","+state)
		turn := all(r.history().Export(t.Context(), replay.ExportQuery{Service: "orders"}))[0]
		for ops, differences := range map[string]int{
			timer + "," + send + "," + state:                                              0,
			`{"op":"timer","name":"t","at":"2030-03-01T08:00:00Z"},` + send + "," + state: 0,
			`{"op":"timer","name":"t","at":"2030-03-01T09:00:00Z"},` + send + "," + state: 2,
			timer + `,{"op":"send","handle":"~t1"},` + state:                              2,
			timer + "," + send + `,{"op":"set_state","value":1,"ttl":"1h"}`:               2,
			timer + "," + send + `,{"op":"set_state","value":1,"ttl":"never"}`:            0,
			// Writing the same value ended the TTL.
			timer + "," + send: 1,
		} {
			handler := worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
				var list []messages.Op
				check(messages.Decode([]byte("["+ops+"]"), &list))
				for _, op := range list {
					tx.Add(op)
				}
				return nil
			})
			if got := turn.Rerun(t.Context(), handler).Differences; len(got) != differences {
				t.Errorf("%s has the differences %q", ops, got)
			}
		}
	})
}
