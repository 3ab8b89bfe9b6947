package durable

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/internal/orders"
)

// secondVersion is the order function with "screen" added, "reserve" and "charge" swapped, and "confirm" removed.
func secondVersion(b backend, patience time.Duration) func(*durable.Run, orders.Order) (string, error) {
	return func(run *durable.Run, order orders.Order) (string, error) {
		do := func(step, what string) func(context.Context, *durable.Attempt) error {
			return func(ctx context.Context, a *durable.Attempt) error { return b.do(ctx, step, a.Key, what) }
		}
		if err := durable.Do(run, "screen", do("screen", "")); err != nil {
			return "", err
		}
		durable.Undo(run, "refund", do("refund", ""))
		_, err := durable.Step(run, "charge", func(ctx context.Context, a *durable.Attempt) (string, error) {
			return b.Charge(ctx, a.Key, run.Name(), order.Cents)
		}, durable.Input(order.Cents))
		if err != nil {
			return "", err
		}
		durable.Undo(run, "release", do("release", ""))
		if err := durable.Do(run, "reserve", do("reserve", order.SKU)); err != nil {
			return "", err
		}

		approval := durable.Receive(run, orders.Approval)
		winner, err := durable.First(run, "decision", approval, durable.Sleep(run, "deadline", patience))
		if err != nil {
			return "", err
		}
		if winner != approval {
			return "", durable.Fail(408, "nobody has approved it")
		}
		if approved, _ := approval.Get(); !approved {
			return "", durable.Fail(403, "it was rejected")
		}
		durable.Undo(run, "recall", do("recall", ""))
		return durable.Step(run, "ship", func(ctx context.Context, a *durable.Attempt) (string, error) {
			return b.Ship(ctx, a.Key, run.Name(), order.SKU)
		})
	}
}

func function(version string, b backend, patience time.Duration) *durable.Function {
	if version == "2" {
		return durable.New(secondVersion(b, patience), durable.Config{})
	}
	return durable.New(orders.Shop{Backend: b, Patience: patience}.Order, durable.Config{})
}

// fate is a kind of order, and how it must end.
type fate struct {
	name   string
	order  orders.Order
	signal client.Content
	status runs.Status
	code   int64
}

var (
	tea     = orders.Order{SKU: "tea", Cents: 600}
	approve = orders.Approval.New(true)
	fates   = []fate{
		{"approved", tea, approve, runs.Done, 0},
		{"rejected", tea, orders.Approval.New(false), runs.Failed, 403},
		{"ignored", tea, client.Content{}, runs.Failed, 408},
		{"cancelled", tea, client.Content{Type: runs.TypeCancel}, runs.Cancelled, runs.CodeCancelled},
		{"sold-out", orders.Order{SKU: soldOut, Cents: 600}, approve, runs.Failed, 422},
		{"declined", orders.Order{SKU: "tea", Cents: declinedCents}, approve, runs.Failed, 422},
		{"unshippable", orders.Order{SKU: unshippable, Cents: 600}, approve, runs.Failed, 422},
	}
)

func orderAt(number int) (name string, f fate) {
	f = fates[number%len(fates)]
	return fmt.Sprintf("%s-%d", f.name, number), f
}

var undoOf = map[string]string{"reserve": "release", "charge": "refund", "ship": "recall"}

// audit checks how an order has ended, against its records and what the gateway has seen. It returns how many of
// its requests were repeats.
func audit(t *testing.T, reader *client.Reader, g *gateway, number int) (repeats int) {
	t.Helper()
	name, f := orderAt(number)
	stored, _, err := client.StatesOf[runs.State](reader).Get(t.Context(), name)
	must(t, err)
	state := stored.State
	if state.Status != f.status || f.code != 0 && state.Error.Code != f.code || state.UndoFailed > 0 {
		t.Fatalf("%s has ended as %+v, with the error %v", name, state, state.Error)
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()

	effects := map[string]request{}
	for _, effect := range g.effects[name] {
		if undo := undoOf[effect.Step]; effects[undo].Key != "" {
			t.Errorf("%s has had %s after %s", name, effect.Step, undo)
		}
		if _, found := effects[effect.Step]; found {
			t.Errorf("%s has had %s twice", name, effect.Step)
		}
		effects[effect.Step] = effect
	}
	has := func(step string) bool { return effects[step].Key != "" }
	isRight := (!has("reserve") || has("release")) && (!has("charge") || has("refund")) && !has("ship")
	if f.status == runs.Done {
		isRight = has("reserve") && has("charge") && !has("release") && !has("refund") && !has("recall") &&
			string(state.Result) == `"ship-`+effects["ship"].Key+`"`
	}
	if !isRight {
		t.Errorf("%s is %s, with the effects %+v", name, state.Status, g.effects[name])
	}

	page, err := reader.Records(t.Context(), messages.ReadRecords{Group: name})
	must(t, err)
	for _, kept := range page.Records {
		record, _ := runs.ParseRecord(kept.Value)
		ranAgain := func(r request) bool { return r.Step == record.Name && r.NextRecord > kept.Number }
		if record.IsAttempt() && record.Outcome().Ended() && slices.ContainsFunc(g.requests[name], ranAgain) {
			t.Errorf("%s has run %s again after record %d: %+v", name, record.Name, kept.Number, g.requests[name])
		}
		if record.IsAttempt() {
			repeats--
		}
	}
	return repeats + len(g.requests[name])
}
