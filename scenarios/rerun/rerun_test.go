package rerun

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

func doing(do func(tx *worker.Tx)) worker.Handler {
	return worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error { do(tx); return nil })
}

func oneTurn(t *testing.T, broker *parleytest.Broker, handler worker.Handler) (_ worker.PastTurn, text string) {
	t.Helper()
	broker.Post("a", client.Content{}, client.ToGroup("g"))
	broker.Drain(parleytest.Workers{"a": handler}, quiet)
	turns, text := throughFile(t, broker.Turns("a"))
	return turns[len(turns)-1], text
}

func thisLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("rerun_test.go:%d", line)
}

func TestDifferences(t *testing.T) {
	one, two := client.Text("one", ""), client.Text("two", "")
	const (
		sendOne = `{"op":"send","handle":"~op0","type":"one","body_text":""}`
		sendTwo = `{"op":"send","handle":"~op0","type":"two","body_text":""}`
	)
	panics, panicLine := func(*worker.Tx) { panic("oh") }, thisLine()
	broker := parleytest.Start(t, parleytest.Services("a", "b"))
	turn, _ := oneTurn(t, broker, doing(func(tx *worker.Tx) { tx.Begin("b").Send(one).Send(two) }))
	for name, c := range map[string]struct {
		do   func(*worker.Tx)
		want []string
	}{
		"another spelling, and the state that was there": {func(tx *worker.Tx) {
			tx.SetState(nil)
			tx.Begin("b", client.Group("g"), client.Strict()).Send(one).Send(two)
		}, nil},
		"one more in front": {func(tx *worker.Tx) {
			tx.SetTimer("t", time.Minute)
			tx.Begin("b").Send(one).Send(two)
		}, []string{`+ {"op":"timer","name":"t","after":"1m"}`}},
		"one less": {func(tx *worker.Tx) { tx.Begin("b").Send(one) }, []string{"- " + sendTwo}},
		"another order": {func(tx *worker.Tx) { tx.Begin("b").Send(two).Send(one) },
			[]string{"- " + sendOne, "- " + sendTwo, "+ " + sendTwo, "+ " + sendOne}},
		"a type left out": {func(tx *worker.Tx) { tx.Begin("b").Send(client.Text("", "")).Send(two) },
			[]string{"- " + sendOne, `+ {"op":"send","handle":"~op0","body_text":""}`}},
		"a lifetime": {func(tx *worker.Tx) { tx.Begin("b", client.Lifetime(time.Hour)).Send(one).Send(two) },
			[]string{`- {"op":"begin","to":"b"}`, `+ {"op":"begin","to":"b","lifetime":"1h"}`}},
		"a panic": {panics, []string{
			"- committed", `- {"op":"begin","to":"b"}`, "- " + sendOne, "- " + sendTwo,
			"+ failed: panic: oh, at " + panicLine,
		}},
	} {
		if diff := cmp.Diff(c.want, turn.Rerun(t.Context(), doing(c.do)).Differences); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAFailedTurnHasTheValueThatItRead(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("a"))
	limit := client.Key[int]{Name: "limit", TTL: time.Hour}
	outside := broker.Client("a")
	if err := limit.AddOrUpdate(t.Context(), outside, 5); err != nil {
		t.Fatal(err)
	}
	handler := worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		value, _, err := limit.TryGetValue(ctx, tx)
		return errors.Join(err, limit.AddOrUpdate(ctx, outside, 6), fmt.Errorf("over %d", value))
	})
	turn, _ := oneTurn(t, broker, handler)
	if compared := turn.Rerun(t.Context(), handler); turn.Failure != "over 5" || compared.Differences != nil {
		t.Errorf("it failed with %q, and now %q", turn.Failure, compared.Differences)
	}
}

func TestSecretsAreMasked(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("a"))
	open := client.Key[string]{Name: "token", TTL: time.Hour}
	secret := client.Key[string]{Name: "token", TTL: time.Hour, Secret: true}
	write := func(key client.Key[string]) worker.Handler {
		return doing(func(tx *worker.Tx) { key.Stage(&tx.Ops, messages.AddOrUpdate, "hunter2") })
	}
	for _, key := range []client.Key[string]{open, secret, open} {
		if turn, _ := oneTurn(t, broker, write(key)); turn.Rerun(t.Context(), write(key)).Differences != nil {
			t.Errorf("%+v: %q", key, turn.Rerun(t.Context(), write(key)).Differences)
		}
	}
	read := worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		_, _, err := open.TryGetValue(ctx, tx)
		return err
	})
	turn, text := oneTurn(t, broker, read)
	if strings.Contains(text, "hunter2") {
		t.Errorf("the case shows the secret: %s", text)
	}
	shown := turn.Rerun(t.Context(), write(open)).Differences
	if len(shown) != 1 || strings.Contains(shown[0], "hunter2") {
		t.Errorf("a new write shows as %q", shown)
	}
	if err := turn.Rerun(t.Context(), read).Err; !errors.Is(err, worker.ErrNotRecorded) {
		t.Errorf("reading a masked value gave %v", err)
	}
	turn.Reads[0].Value = messages.JSON(`"stand-in"`)
	if shown := turn.Rerun(t.Context(), read).Differences; shown != nil {
		t.Errorf("with a value put in: %q", shown)
	}
}

func TestRefusedOperationsFailAsBefore(t *testing.T) {
	postTo := func(service string) worker.Handler {
		return doing(func(tx *worker.Tx) { tx.Post(service, client.Content{}) })
	}
	turn, _ := oneTurn(t, parleytest.Start(t, parleytest.Services("a")), postTo("nobody"))
	if same := turn.Rerun(t.Context(), postTo("nobody")); same.Err == nil || same.Differences != nil {
		t.Errorf("the unchanged handler gave %+v", same)
	}
	if mended := turn.Rerun(t.Context(), postTo("a")); mended.Err != nil || mended.Differences == nil {
		t.Errorf("the mended handler gave %+v", mended)
	}
}

func TestChangesThatLeaveTheSameEventsAreSeen(t *testing.T) {
	broker := parleytest.Start(t, parleytest.Services("a", "b"))
	turn, _ := oneTurn(t, broker, doing(func(tx *worker.Tx) { tx.Begin("b").Fail(1, "unheard") }))
	for name, do := range map[string]func(*worker.Tx){
		"another error": func(tx *worker.Tx) { tx.Begin("b").Fail(2, "unheard") },
		"discard":       func(tx *worker.Tx) { tx.Begin("b").Fail(1, "unheard", client.Discard()) },
	} {
		if got := turn.Rerun(t.Context(), doing(do)).Differences; len(got) != 2 {
			t.Errorf("%s shows as %q", name, got)
		}
	}
}

func TestACaseWithoutAllOperations(t *testing.T) {
	const inputs = `"outcome":"committed","delivery":{"messages":[{"type":"default","handle":"~t1","one_way":true}]}`
	handler := doing(func(tx *worker.Tx) {
		tx.CancelTimer("fired")
		tx.On("~t1").Send(client.Text("reply", "to a post"))
		tx.Begin("b", client.Related(tx.On("~t1")))
	})
	const begin = `{"op":"begin","to":"b","contract":"default","lifetime":"never","defaults":["contract","lifetime"]}`
	for text, want := range map[string]int{
		`"ops":[` + begin + `]`:                    0,
		`"timers":["fired"],"ops":[` + begin + `]`: 1,
		`"ops_kept":"all","ops":[` + begin + `]`:   4,
		`"ops_kept":"none"`:                        4,
	} {
		turns, err := worker.DecodeCase("case", strings.NewReader("{"+inputs+","+text+"}"))
		if err != nil {
			t.Fatal(err)
		}
		if got := turns[0].Rerun(t.Context(), handler).Differences; len(got) != want {
			t.Errorf("%s has the differences %q; want %d", text, got, want)
		}
	}
}
