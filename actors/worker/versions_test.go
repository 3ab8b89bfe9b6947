package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

type (
	oldLine  struct{ SKU string }
	oldOrder struct {
		N      int
		Lines  []oldLine      `json:",omitempty"`
		Coupon client.Dropped `json:",omitzero"`
	}
	newOrder struct {
		N        int
		Currency string
		Lines    []struct{ SKU, Colour string }
	}
)

func oldWorker() *worker.Worker[oldOrder] {
	w := worker.New[oldOrder]()
	worker.On(w, note, func(_ context.Context, t *worker.Turn[oldOrder], text string) error {
		t.State.N++
		switch text {
		case "reverse":
			slices.Reverse(t.State.Lines)
		case "replace":
			t.State.Lines[0].SKU = "c"
		case "clear":
			t.ClearState()
			t.State.N = 1
		}
		return nil
	})
	return w
}

func (r rig) setState(group, state string) {
	r.Do("s", func(ops *client.Ops) { ops.SetState(json.RawMessage(state), client.Group(group)) })
}

func (r rig) rawState(group string) string {
	return string(parleytest.State[json.RawMessage](r.Broker, "s", group))
}

func TestAnOlderWorkerKeepsANewerOnesFields(t *testing.T) {
	r := newRig(t)
	const a, b = `{"SKU":"a","Colour":"red"}`, `{"SKU":"b","Colour":"blue"}`
	r.setState("g", `{"N":1,"Currency":"CHF","Coupon":"x","Lines":[`+a+`,`+b+`]}`)
	r.post("g", "", "reverse")
	r.drain(oldWorker())
	r.want(`{"N":3,"Lines":[`+b+`,`+a+`],"Currency":"CHF"}`, r.rawState("g"))

	r.setState("cleared", `{"N":1,"Currency":"CHF"}`)
	r.post("cleared", "clear")
	r.drain(oldWorker())
	r.want(`{"N":1}`, r.rawState("cleared"))
}

func TestAChangeThatCannotCarryThemIsLeftToANewerWorker(t *testing.T) {
	r := newRig(t, oneAttempt)
	r.setState("g", `{"N":0,"Lines":[{"SKU":"a","Colour":"red"}]}`)
	r.post("g", "", "", "replace", "")
	r.drain(oldWorker(), worker.MaxMessages(10))
	r.want(`{"N":2,"Lines":[{"SKU":"a","Colour":"red"}]} 1 []`, r.rawState("g"), r.head("g").Attempt, r.Failures())

	newer := worker.New[newOrder]()
	worker.On(newer, note, func(_ context.Context, t *worker.Turn[newOrder], _ string) error {
		t.State.N++
		return nil
	})
	r.Advance(time.Minute)
	r.drain(newer)
	r.want("{4  [{a red}]}", parleytest.State[newOrder](r.Broker, "s", "g"))
}

func TestNotForMeCountsNoAttemptAndTellsWhy(t *testing.T) {
	r := newRig(t, oneAttempt)
	r.post("g", "newer")
	r.post("other", "")
	picky := onNote(func(_ context.Context, t *turn, text string) error {
		t.State++
		if text == "newer" {
			return worker.NotForMe(errors.New("it needs version 2"))
		}
		return nil
	})
	r.want("2 1", r.drain(picky), r.state("other"))
	groups, err := r.Admin().Groups(t.Context(), messages.GroupsQuery{Service: "s", Prefix: "g"})
	r.check(err)
	r.want("left to another worker: it needs version 2", groups.Groups[0].ReleaseReason)

	offers := 0
	r.Advance(time.Hour)
	for range 30 {
		offers += r.drain(picky)
		r.Advance(time.Second)
	}
	if offers < 3 || offers > 4 {
		t.Errorf("it was offered %d times in half a minute", offers)
	}
	r.Advance(time.Minute)
	r.want("1 1 1 []", r.head("g").Attempt, r.drain(onNote(count)), r.state("g"), r.Failures())
}

// Each turn takes as long as the first delay, so a group that was left is soon ready again.
func TestADrainEndsThoughItLeavesEveryGroup(t *testing.T) {
	r := newRig(t)
	r.spread(3, 3)
	deliveries := r.drain(worker.HandlerFunc(func(context.Context, *worker.Tx) error {
		second := messages.ClockAdvance{By: messages.Duration(time.Second)}
		if _, err := r.Admin().AdvanceClock(t.Context(), second); err != nil {
			return err
		}
		return worker.NotForMe(nil)
	}))
	if deliveries > 15 {
		t.Errorf("it took %d deliveries", deliveries)
	}
	r.want("3 []", r.Status("s").Depth, r.Failures())
}

func TestABodyThatDoesNotDecodeWaitsForANewerWorker(t *testing.T) {
	r := newRig(t)
	amount := client.Type[int]("note")
	r.Post("s", amount.New(7), client.ToGroup("g"))
	r.drain(onNote(count))
	newer := worker.New[int]()
	worker.On(newer, amount, func(_ context.Context, t *turn, body int) error {
		t.State = body
		return nil
	})
	r.Advance(time.Second)
	r.drain(newer)
	r.want("7", r.state("g"))
}

func TestAKeyKeepsTheFieldsThatItsTypeLacks(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	const stored = `{"N":1,"Lines":[{"SKU":"a","Colour":"red"}],"Currency":"CHF"}`
	raw := client.Key[json.RawMessage]{TTL: time.Hour}
	typed := client.Key[oldOrder]{TTL: time.Hour}
	c := r.Client("s")
	update := func(ctx context.Context, store client.Store, how string) error {
		key := typed.At(how)
		order, err := key.GetOrAdd(ctx, store, oldOrder{})
		if err != nil {
			return err
		}
		order.N++
		switch tx, inTurn := store.(*turn); {
		case strings.HasPrefix(how, "replace"):
			order.Lines[0].SKU = "b"
		case strings.HasPrefix(how, "remove"):
			_, _, err = key.TryRemove(ctx, store)
		case strings.HasPrefix(how, "stage") && inTurn:
			key.Stage(&tx.Ops, messages.TryUpdate, order)
			return nil
		case strings.HasPrefix(how, "stage"):
			_, err = c.Do(ctx, func(ops *client.Ops) { key.Stage(ops, messages.TryUpdate, order) })
			return err
		}
		return errors.Join(err, key.AddOrUpdate(ctx, store, order))
	}
	kept := strings.Replace(stored, "1", "2", 1)
	wanted := map[string]string{
		"write":   kept,
		"stage":   kept,
		"replace": stored,
		"remove":  `{"N":2,"Lines":[{"SKU":"a"}]}`,
	}
	for how := range wanted {
		r.check(raw.At(how).AddOrUpdate(ctx, c, json.RawMessage(stored)))
		r.check(raw.At(how+" in a turn").AddOrUpdate(ctx, c, json.RawMessage(stored)))
		r.want(fmt.Sprint(how == "replace"), errors.Is(update(ctx, c, how), client.ErrUnknownFields))
		r.post(how, how+" in a turn")
	}
	r.drain(onNote(func(ctx context.Context, t *turn, how string) error { return update(ctx, t, how) }))
	r.want("1 1 []", r.Status("s").Depth, r.head("replace").Attempt, r.Failures())
	for how, want := range wanted {
		for _, name := range []string{how, how + " in a turn"} {
			if got, _, err := raw.At(name).TryGetValue(ctx, c); string(got) != want {
				t.Errorf("%s: got %s, %v; want %s", name, got, err, want)
			}
		}
	}
}

func TestAKeyThatAClientHasReadKeepsThemUntilItIsRemoved(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	c := r.Client("s")
	raw := client.Key[json.RawMessage]{TTL: time.Hour}
	typed := client.Key[oldOrder]{TTL: time.Hour}
	const kept, fresh = `{"N":2,"Currency":"CHF"}`, `{"N":2}`
	wanted := map[string]string{"write": kept, "remove": fresh, "remove in a commit": fresh}
	for how := range wanted {
		r.check(raw.At(how).AddOrUpdate(ctx, c, json.RawMessage(`{"N":1,"Currency":"CHF"}`)))
		_, _, err := typed.At(how).TryGetValue(ctx, c)
		r.check(err)
	}
	r.Do("s", func(ops *client.Ops) {
		typed.At("remove in a commit").Stage(ops, messages.TryRemove, oldOrder{})
		typed.At("remove in a commit").Stage(ops, messages.AddOrUpdate, oldOrder{N: 2})
	})
	r.post("g", "write", "remove")
	r.drain(onNote(func(ctx context.Context, t *turn, how string) error {
		if how == "remove" {
			if _, _, err := typed.At(how).TryRemove(ctx, t); err != nil {
				return err
			}
		}
		return typed.At(how).AddOrUpdate(ctx, t, oldOrder{N: 2})
	}))
	for how, want := range wanted {
		if got, _, err := raw.At(how).TryGetValue(ctx, c); string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", how, got, err, want)
		}
	}
}

// Only then does a turn's state cost no more than a comparison of bytes.
func TestAStateComesBackAsItsWorkerWroteIt(t *testing.T) {
	r := newRig(t)
	state := map[string]any{"<é\u2028😀>": []any{1e21, 0.5, "\"\n&", nil}}
	written, err := json.Marshal(state)
	r.check(err)
	r.Do("s", func(ops *client.Ops) { ops.SetState(state, client.Group("g")) })
	r.want(string(written), r.rawState("g"))
}

// A turn with no broker, so that the state's share is not lost in the noise.
func BenchmarkState(b *testing.B) {
	const lines = `"Lines":[{"SKU":"a"},{"SKU":"b"},{"SKU":"c"}]`
	w := oldWorker()
	states := map[string]string{"known": `{"N":1,` + lines + `}`, "unknown": `{"N":1,` + lines + `,"x":1}`}
	for name, state := range states {
		recording := worker.Recording{
			Delivery: messages.Delivery{State: messages.JSON(state), Messages: []messages.Message{{Type: "note"}}},
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := worker.Rerun(b.Context(), w, recording); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
