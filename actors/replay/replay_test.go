package replay_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
)

func story(t *testing.T, tell func(*rig)) {
	t.Parallel()
	withRig(t, t.TempDir(), tell)
}

func expectLines(t *testing.T, got []string, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(want), "\n"), got); diff != "" {
		t.Error(diff)
	}
}

func steps(trace *replay.Trace) (lines []string) {
	for _, step := range trace.Steps {
		lines = append(lines, fmt.Sprintf("%s>%s %s", step.From, step.To, step.Label))
	}
	return lines
}

// order leaves billing parked on a charge that the order ~d1 caused, with an unrelated post beside it.
func order(r *rig) {
	r.commit("shop", "", `{"op":"begin","to":"orders","group":"cart","to_group":"ann"},
		{"op":"send","type":"order","body":1},
		{"op":"post","to":"shop","delay":"1000h"}`)
	r.turn("orders", `{"op":"begin","to":"billing","to_group":"card"},{"op":"send","handle":"~op0","type":"charge"},
		{"op":"timer","name":"remind","after":"1m"},{"op":"state","command":"Increment","key":"open","ttl":"1h"}`)
	r.fail("billing", "no funds")
}

func TestATraceFollowsCausesAndNothingElse(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		r.snapshot()
		r.commit("orders", "", `{"op":"set_state","group":"ann","value":"unrelated"}`)
		r.pass(time.Minute)
		r.turn("orders", `{"op":"set_state","value":"reminded"},
			{"op":"end","handle":"~t1"},{"op":"end","handle":"~i3"}`)
		r.operate(messages.VerbSkip, `{"service":"billing","all":true}`)
		r.turn("shop", `{"op":"end","handle":%[1]q}`)
		r.turn("billing", `{"op":"end","handle":%[1]q}`)
		r.snapshot()
		r.operate(messages.VerbDeadRedrive, `{"all":true}`)
		r.turn("billing", `{"op":"set_state","value":"paid"}`)

		trace := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "~d1"}))
		expectLines(t, steps(trace), `
>shop began ~d1 with orders
shop>orders message 1 on ~d1: order 1
>orders consumed message 1 on ~d1
>orders began ~d3 with billing
orders>billing message 3 on ~d3: charge
>orders set timer remind for 2030-01-01T00:01:00Z
>orders set key open to 1, until 2030-01-01T01:00:00Z
>billing failed attempt 1 at message 3 on ~d3, and is parked: no funds
>orders timer remind fired, as message 5
>orders consumed message 5 of timer remind
>orders set its state to "reminded"
>orders ended its side of ~d1
orders>shop message 6 on ~d1: parley/end
>orders ended its side of ~d3
orders>billing message 7 on ~d3: parley/end
>billing dropped message 3 on ~d3 unconsumed
>billing what waited on ~d3 became a dead letter (skipped): no funds
>shop consumed message 6 on ~d1
>shop ended its side of ~d1
>billing consumed message 7 on ~d3
>billing ended its side of ~d3
orders>billing message 8 on ~d4: charge
>billing redrove dead letter 3 on ~d4
>billing consumed message 8 on ~d4
>billing set its state to "paid"`)
		if len(trace.Open) > 0 || trace.Cut || trace.TrimmedAt != nil {
			t.Errorf("the trace is not whole: %+v", trace)
		}
		early := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d3", Until: replay.AtPosition(4)}))
		if got := fmt.Sprint(len(early.Steps), early.CausedBy, early.Open); got != "3 [~d1] [~d3]" {
			t.Errorf("steps, causes and open dialogs of the charge are %s", got)
		}
		cut := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d1", MaxSteps: 4}))
		if !cut.Cut || len(cut.Steps) != 4 {
			t.Errorf("a trace of 4 steps is %+v", cut)
		}
	})
}

func TestATraceTellsWhatHasBeenTrimmed(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		base, _ := r.snapshot()
		r.commit("shop", "", `{"op":"send","handle":"~i1"}`)
		r.flush()
		r.trim(base)
		trace := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d1"}))
		expectLines(t, steps(trace), "shop>orders message 5 on ~d1: default")
		if trace.TrimmedAt == nil || trace.TrimmedAt.Position != 4 {
			t.Errorf("it is trimmed at %v; want 4", trace.TrimmedAt)
		}
		open := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d3"}))
		if len(open.Steps) != 0 || len(open.Sides) != 2 || open.TrimmedAt == nil {
			t.Errorf("an open dialog of which no step is kept is %+v", open)
		}
		for dialog, want := range map[string]error{"d4": messages.NotFound, "x": messages.BadRequest} {
			if _, err := r.history().Trace(t.Context(), replay.TraceQuery{Dialog: dialog}); !errors.Is(err, want) {
				t.Errorf("%s gave %v; want %v", dialog, err, want)
			}
		}
	})
}

func TestATrimThatOvertakesAReadingIsExplained(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		r.snapshot()
		r.fail("orders", "")
		r.commit("shop", "", `{"op":"send","handle":"~i1"}`)
		base, _ := r.snapshot()
		var last error
		for _, last = range r.history().Log(t.Context(), replay.Query{}) {
			r.trim(base)
		}
		if trimmed, ok := errors.AsType[*replay.TrimmedError](last); !ok || trimmed.Oldest.Position != 5 {
			t.Errorf("the log ended with %v", last)
		}
	})
}

func TestWhyFollowsDialogsAsTheyWere(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		var lines []string
		latest := must(r.history().At(t.Context(), replay.At{}))
		for _, finding := range must(replay.Why(t.Context(), latest, "shop", "cart")).Findings {
			lines = append(lines, fmt.Sprint(finding.Depth, " ", finding.Text, finding.Remedies))
		}
		expectLines(t, lines, `
0 shop cart waits for orders ann on ~d1.[]
1 orders ann waits for billing card on ~d3.[]
2 billing card is parked after 1 attempt: no funds[resume_group skip]
1 orders ann has a timer that fires at 2030-01-01T00:01:00Z.[]`)
	})
}

func TestAMomentByTimeJudgesRetriesFromThatTime(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"post","to":"orders","to_group":"g"}`)
		r.fail("orders", "")
		history := r.history()
		for _, after := range []time.Duration{time.Hour, time.Millisecond, time.Second} {
			moment := must(history.At(t.Context(), replay.AtTime(dawn.Add(after))))
			group := must(moment.Group(t.Context(), "orders", "g")).Summary
			isRetrying := group.Status == messages.GroupRetrying
			if isRetrying != (after == time.Millisecond) || group.OldestWait != messages.Duration(after) {
				t.Errorf("after %s the group is %+v", after, group)
			}
		}
	})
}

func TestKeyHistoryTellsWhoAndOnWhichMessage(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		r.snapshot()
		r.commit("shop", "", `{"op":"state","command":"Increment","key":"open","ttl":"1h"}`)
		r.pass(time.Hour)
		var lines []string
		for _, change := range all(r.history().KeyHistory(t.Context(), "orders", "open", replay.At{})) {
			lines = append(lines, change.Text, change.Change.Text)
			for _, message := range change.On {
				lines = append(lines, message.Peer+": "+message.Text)
			}
		}
		expectLines(t, lines, `
the broker acted on its own
key open expired
orders committed a turn in ann (client orders-1)
set key open to 1, until 2030-01-01T01:00:00Z
shop: got message 1 on ~d1: order 1`)
	})
}

func TestSecretsAreMaskedInEveryVersionAndAnswer(t *testing.T) {
	story(t, func(r *rig) {
		const write = `{"op":"state","command":"AddOrUpdate","key":"token","ttl":"1h","value":%q,"secret":%t}`
		r.commit("shop", "", `{"op":"post","to":"orders"}`)
		r.turn("orders", `{"op":"state","command":"AddOrUpdate","key":"token","ttl":"1h","value":"hush-earlier"}`)
		r.snapshot()
		r.commit("shop", "", write, "plain-elsewhere", false)
		r.snapshot()
		r.commit("orders", "", write, "hush-marked", true)
		r.commit("orders", "", write, "hush-later", false)
		// Its receipt holds the value.
		r.request("orders", messages.Request{State: &messages.State{
			Identity:     messages.Identity{ID: "once"},
			StateCommand: messages.StateCommand{Command: messages.TryRemove, Key: "token"},
		}})
		r.commit("orders", "", write, "plain-anew", false)

		ctx := t.Context()
		early := replay.AtPosition(3)
		spell := func(answer any) string { return string(must(messages.Encode(answer))) }
		// Each asks a history of its own, which has yet to learn of the secret.
		for name, answer := range map[string]string{
			"log":     spell(all(r.history().Log(ctx, replay.Query{}))),
			"old log": spell(all(r.history().Log(ctx, replay.Query{Until: early}))),
			"trace":   spell(must(r.history().Trace(ctx, replay.TraceQuery{Dialog: "d1"}))),
			"history": spell(all(r.history().KeyHistory(ctx, "orders", "token", early))),
			"key":     spell(must(must(r.history().At(ctx, early)).Key(ctx, "orders", "token"))),
			"list":    spell(must(must(r.history().At(ctx, early)).Keys(ctx, messages.KeysQuery{Name: "orders"}))),
			"diff":    spell(must(r.history().Diff(ctx, replay.AtPosition(1), early, replay.Filter{}))),
		} {
			if strings.Contains(answer, "hush") || !strings.Contains(answer, `"secret":true`) {
				t.Errorf("%s does not mask the secret: %s", name, answer)
			}
			showsPlain := strings.Contains(answer, "plain-elsewhere") && strings.Contains(answer, "plain-anew")
			if name == "log" && !showsPlain {
				t.Errorf("the log masks too much: %s", answer)
			}
		}
	})
}

func TestUsersTextStaysTextInMermaid(t *testing.T) {
	story(t, func(r *rig) {
		const text = `"a\n%%{init}%%;<b>#35;$$x$$` + "`" + `\u202e"`
		r.commit("<img>;end", "", `{"op":"post","to":"billing","body":%s}`, text)
		r.fail("billing", "one\nNote over p0: two")
		source := must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d1"})).Mermaid()
		const safe = `([\w .,/~-]|#\d+;)+\n`
		shape := `^sequenceDiagram\n( +participant p\d as ` + safe + `){2}` +
			` +p0->>p1: ` + safe + ` +Note over p1: ` + safe + `$`
		if !regexp.MustCompile(shape).MatchString(source) {
			t.Errorf("the diagram is:\n%s", source)
		}
	})
}

func TestALogFollowsTellsProgressAndCanBeCancelled(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		r.snapshot()
		var done, total uint64
		ctx, cancel := context.WithCancel(replay.WithProgress(t.Context(), func(d, t uint64) { done, total = d, t }))
		defer cancel()
		var got []string
		for entry, err := range r.history().Log(ctx, replay.Query{Since: replay.AtPosition(3), Follow: true}) {
			got = append(got, fmt.Sprint(entry.Position, " ", errors.Is(err, context.Canceled)))
			switch entry.Position {
			case 4:
				r.commit("shop", "", `{"op":"send","handle":"~i1"}`)
				r.flush()
			case 5:
				cancel()
			}
		}
		expectLines(t, got, "3 false\n4 false\n5 false\n0 true")
		if done != total || total == 0 {
			t.Errorf("progress came to %d of %d", done, total)
		}
	})
}

func TestParseAt(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "1042": "1042", "now": "now", "-10m": "2029-12-31T23:50:00Z", "1d": "2029-12-31T00:00:00Z",
		"2030-01-01T02:00:00+02:00": "2030-01-01T00:00:00Z",
		"-5":                        "", "never": "", "9999-01-01T00:00:00Z": "", "2030-01-01": "",
	} {
		if at, err := replay.ParseAt(text, dawn); (err != nil) != (want == "") || err == nil && at.String() != want {
			t.Errorf("%q gave %s, %v; want %q", text, at, err, want)
		}
	}
}

func TestMaxFactsCutsOnlyLongerEntries(t *testing.T) {
	story(t, func(r *rig) {
		const set = `{"op":"set_state","group":"%s","value":1}`
		r.commit("shop", "", set+","+set, "a", "b")
		r.commit("shop", "", set+","+set+","+set, "c", "d", "e")
		var got []string
		query := replay.Query{Filter: replay.Filter{Service: "shop"}, Backward: true, MaxFacts: 2}
		for _, entry := range all(r.history().Log(t.Context(), query))[:2] {
			got = append(got, fmt.Sprint(len(entry.Facts), entry.MoreFacts))
		}
		expectLines(t, got, "2 true\n2 false")
	})
}

func TestAnExtendedKeyKeepsItsValueAndItsSecret(t *testing.T) {
	story(t, func(r *rig) {
		const set = `{"op":"state","command":"AddOrUpdate","key":%q,"value":"hunter2","ttl":"1h","secret":%t}`
		const extend = `{"op":"state","command":"UpdateTTL","key":%q,"ttl":"2h"}`
		r.commit("shop", "", set+","+set, "open", false, "hidden", true)
		r.snapshot()
		r.commit("shop", "", extend+","+extend, "open", "hidden")
		ctx := t.Context()
		history := r.history()
		for key, want := range map[string]string{"open": `"hunter2"`, "hidden": ""} {
			found := must(must(history.At(ctx, replay.At{})).Key(ctx, "shop", key))
			if string(found.Value) != want || !found.ExpiresAt.Equal(r.Now().Add(2*time.Hour)) {
				t.Errorf("key %s is %+v", key, found)
			}
			changes := all(history.KeyHistory(ctx, "shop", key, replay.At{}))
			if len(changes) != 2 || changes[0].Change.Kind != replay.KeyExtended || changes[0].Change.Value != nil {
				t.Errorf("key %s has the changes %+v", key, changes)
			}
		}
	})
}
