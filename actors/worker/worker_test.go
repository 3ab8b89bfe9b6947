package worker_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// It is not parallel: a process that is starting would keep the port of a broker that restarts.
func TestLinksNoServer(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".", "../../messages/client").CombinedOutput()
	links := func(library string) bool { return bytes.Contains(out, []byte(library)) }
	if err != nil || !links("nats.go") || links("nats-server") || links("protoactor") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
}

func TestStateIsWrittenOnlyWhenItChanged(t *testing.T) {
	r := newRig(t)
	type state struct{ A, B int }
	var written []string
	w := worker.New[state]()
	worker.On(w, note, func(_ context.Context, t *worker.Turn[state], text string) error {
		if strings.Contains(text, "clear") {
			t.ClearState()
		}
		if strings.Contains(text, "add") {
			t.State.A++
		}
		t.Finally(func(messages.Reply, error) {
			value := "-"
			if ops, _ := t.List(); len(ops) > 0 {
				value = string(ops[0].Value)
			}
			written = append(written, value)
		})
		return nil
	})
	r.Do("s", func(ops *client.Ops) { ops.SetState(map[string]int{"B": 1, "newer": 2}, client.Group("g")) })
	r.post("g", "", "add", "clear add", "clear", "clear", "")
	r.drain(w)
	r.want(`[- {"A":1,"B":1,"newer":2} {"A":1,"B":0} null - -] 0`, written, r.Status("s").Groups)
}

func TestFailuresRollBackWithTheirReason(t *testing.T) {
	r := newRig(t)
	w := onNote(func(_ context.Context, t *turn, text string) error {
		t.State++
		t.Post("callee", note.New(text))
		switch text {
		case "panic":
			panic("boom")
		case "later":
			return worker.RetryAfter(time.Hour, errors.New("rate limit"))
		case "never":
			return worker.GiveUp(errors.New("no such card"))
		case "refused":
			t.Post("nobody", note.New(""))
		case "label":
			t.Dialog("missing").Send(note.New(""))
		default:
			return errors.New("plain")
		}
		return nil
	})
	reasons := map[string]string{
		"panic":   "panic: boom",
		"later":   "rate limit",
		"never":   "no such card",
		"refused": "unknown_service",
		"label":   `label "missing"`,
		"error":   "plain",
	}
	for text := range reasons {
		r.post(text, text)
	}
	r.Post("s", client.Text("notes", ""), client.ToGroup("type"))
	r.Post("s", client.Text("note", "{"), client.ToGroup("body"))
	r.Do("s", func(ops *client.Ops) { ops.SetTimer("bell", 0, client.Group("timer")) })
	reasons["type"] = `no handler for type "notes"; did you mean "note"?`
	reasons["body"] = "decode a message"
	reasons["timer"] = `no handler for timer "bell"`
	r.want("9", r.drain(w))
	for group, reason := range reasons {
		head := r.head(group)
		if head.Attempt != 2 || !strings.Contains(head.LastFailure, reason) || r.state(group) != 0 {
			t.Errorf("%s: attempt %d after %q", group, head.Attempt, head.LastFailure)
		}
	}
	r.want("1 0", r.Status("s").Parked, r.Status("callee").Depth)
	r.Advance(time.Minute)
	r.want("7", r.drain(w))
	r.Advance(time.Hour)
	r.want("8", r.drain(w))
}

func TestEndsAndErrors(t *testing.T) {
	r := newRig(t)
	ask := func(_ context.Context, t *turn, text string) error {
		if text == "ask" {
			t.Begin("missing").Send(note.New(""))
		}
		return nil
	}
	r.Do("caller", func(ops *client.Ops) {
		ops.Begin("s").Send(note.New("")).End()
		ops.Begin("s").Send(note.New("")).Fail(7, "changed my mind")
	})
	var log bytes.Buffer
	r.drain(onNote(ask), worker.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	r.want("0 true", r.Status("s").Endpoints, strings.Contains(log.String(), "the error 7 on"))
	r.want("false", strings.Contains(log.String(), "changed my mind"))

	r.post("g", "ask")
	r.drain(onNote(ask))
	r.want("true", strings.Contains(r.head("g").LastFailure, "no handler for the error"))

	w := onNote(ask)
	w.OnError(func(_ context.Context, t *turn, fault messages.DialogError) error {
		t.State = int(fault.Code)
		return nil
	})
	r.Advance(time.Second)
	r.drain(w)
	r.want("-8490 0", r.state("g"), r.Status("s").Endpoints)
}

func TestDialogsAreFoundAndTracesPassedOn(t *testing.T) {
	r := newRig(t)
	w := onNote(func(_ context.Context, t *turn, text string) error {
		if text == "start" {
			t.Begin("callee", client.Label("work"))
			t.Dialog("work").Send(note.New("first"))
			t.Post("callee", note.New("own").WithHeader("traceparent", "own"))
			t.SetTimer("bell", time.Minute)
		}
		return nil
	})
	w.OnTimer("bell", func(_ context.Context, t *turn) error {
		t.Dialog("work").Send(note.New("second")).End()
		if _, found := t.FindDialog("work"); found {
			return errors.New("found a dialog that the turn has ended")
		}
		t.Origin().Send(note.New("done")).End()
		t.Origin().Send(note.New("to nobody"))
		return nil
	})
	r.Do("caller", func(ops *client.Ops) {
		traced := note.New("start").WithHeader("Traceparent", "p").WithHeader("tracestate", "s")
		ops.Begin("s").Send(traced.WithHeader("other", "x"))
	})
	r.drain(w)
	got := r.Receive("callee")
	r.want("map[traceparent:p tracestate:s] map[traceparent:own]", got[0].Headers, got[1].Headers)
	r.Advance(time.Minute)
	r.drain(w)
	work, answers := r.Receive("callee"), r.Receive("caller")
	r.want(`"second" "done" 2 0`, work[0].JSON, answers[0].JSON, len(answers), r.Status("s").Groups)
}

func TestAFailureIsLoggedWithItsNextStepAndNoBody(t *testing.T) {
	r := newRig(t)
	log := make(logLines, 10)
	r.Post("s", client.Text("note", "{"), client.ToGroup("g"))
	r.drain(onNote(count), log.option())
	log.expect(t, `(details are kept out of the log)" see="parley why SERVICE GROUP"`)
}

func TestATimerGoesToItsNameOrLongestPrefix(t *testing.T) {
	r := newRig(t)
	w := worker.New[int]()
	var got []string
	w.OnTimer("due/all", func(context.Context, *turn) error { got = append(got, "exact"); return nil })
	w.OnOther(func(context.Context, *turn) error { got = append(got, "other"); return nil })
	for _, prefix := range []string{"due/", "due/a"} {
		w.OnTimerPrefix(prefix, func(_ context.Context, _ *turn, rest string) error {
			got = append(got, prefix+"+"+rest)
			return nil
		})
	}
	r.Do("s", func(ops *client.Ops) {
		for _, name := range []string{"due/all", "due/ann", "due/bob", "due/", "due"} {
			ops.SetTimer(name, 0, client.Group("g"))
		}
	})
	r.drain(w)
	slices.Sort(got)
	r.want("[due/+ due/+bob due/a+nn exact other]", got)
}

func TestAKeptHandleMayHaveEnded(t *testing.T) {
	r := newRig(t)
	var handles []string
	var found []bool
	w := onNote(func(_ context.Context, t *turn, text string) error {
		if text == "wait" {
			handles = append(handles, t.Message.Handle)
			return nil
		}
		t.Begin("callee", client.Handle("new"))
		for _, handle := range append(handles, handles[0], "", "new") {
			dialog, here := t.FindHandle(handle)
			dialog.Send(note.New("yours")).End()
			found = append(found, here)
		}
		return nil
	})
	r.Do("caller", func(ops *client.Ops) {
		ops.Begin("s", client.ToGroup("g")).Send(note.New("wait"))
		ops.Begin("s", client.ToGroup("g")).Send(note.New("wait")).End()
		ops.Begin("s", client.ToGroup("g"), client.Handle("late")).Send(note.New("wait"))
	})
	r.drain(w)
	r.post("g", "answer")
	// This end still waits in the queue when the turn answers.
	r.Do("caller", func(ops *client.Ops) { ops.On("late").End() })
	r.drain(w)
	r.want("[] [true false true false false true]", r.Failures(), found)
	r.want(`"yours"`, r.Receive("caller")[0].JSON)
}

func TestAPublishCarriesTheTrace(t *testing.T) {
	ops, err := worker.Rerun(t.Context(), onNote(func(_ context.Context, t *turn, text string) error {
		t.Publish("events.seen", note.New(text))
		return nil
	}), worker.Recording{Delivery: messages.Delivery{
		Messages: []messages.Message{{Type: "note", Headers: messages.Headers{"traceparent": "p"}}},
	}})
	rig{t: t}.check(err)
	rig{t: t}.want("publish map[traceparent:p]", ops[0].Kind, ops[0].Headers)
}

func TestSeveralMessagesInATurn(t *testing.T) {
	r := newRig(t)
	w := onNote(func(_ context.Context, t *turn, text string) error {
		t.State++
		switch text {
		case "bad":
			return worker.GiveUp(errors.New("bad"))
		case "refused":
			t.Post("nobody", note.New(""))
		case "end":
			t.Sender().End()
		case "cancel":
			t.CancelTimer("bell")
		}
		return nil
	})
	many := worker.MaxMessages(10)
	r.post("good", "", "", "", "")
	r.want("1 4", r.drain(w, many), r.state("good"))

	for _, fault := range []string{"bad", "refused"} {
		r.post(fault, "", "", "", fault, "")
		r.drain(w, many)
		r.want(`3 "`+fault+`" 2`, r.state(fault), r.head(fault).JSON, r.head(fault).Attempt)
	}

	r.Do("caller", func(ops *client.Ops) {
		ops.Begin("s", client.ToGroup("ended")).Send(note.New("end")).Send(note.New(""))
	})
	r.post("timer", "cancel")
	r.Do("s", func(ops *client.Ops) { ops.SetTimer("bell", 0, client.Group("timer")) })
	r.want("2 1 1 1", r.drain(w, many), r.state("ended"), r.state("timer"), r.Status("s").DeadLetters)
}

func TestBadSettingsAreRefused(t *testing.T) {
	r := newRig(t)
	w := worker.New[int]()
	err := w.Serve(t.Context(), r.Client("s"), worker.MaxReaders(0))
	if err == nil || !strings.Contains(err.Error(), "MaxReaders is 0") {
		t.Error(err)
	}
	if err := w.Serve(t.Context(), r.Client("missing")); !errors.Is(err, messages.UnknownService) {
		t.Error(err)
	}
}
