package durable_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/parleytest"
)

const (
	flows    = durable.Service[string, string]("flows")
	children = durable.Service[string, string]("children")
	note     = client.Type[string]("note")
)

type (
	run     = durable.Run
	attempt = durable.Attempt
	body    = func(*run, string) (string, error)
)

// rig is a broker with a function on "flows", and a log of its effects.
type rig struct {
	*parleytest.Broker
	t       *testing.T
	workers parleytest.Workers
	options []worker.Option

	mutex   sync.Mutex
	effects []string
}

func newRig(t *testing.T) *rig {
	t.Helper()
	broker := parleytest.Start(t, parleytest.Services("flows", "children", "callee", "caller"))
	return &rig{Broker: broker, t: t, workers: parleytest.Workers{}}
}

// inEachMode runs a test with memory and without, and with one message in a turn and many.
func inEachMode(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, mode := range []struct {
		forgets  bool
		messages int
	}{{false, 1}, {false, 100}, {true, 100}} {
		t.Run(fmt.Sprintf("forgets=%v,messages=%d", mode.forgets, mode.messages), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.options = []worker.Option{worker.MaxMessages(mode.messages)}
			if mode.forgets {
				r.ForgetAfterEveryStep()
			}
			test(t, r)
		})
	}
}

func (r *rig) function(code body, config durable.Config) *durable.Function {
	f := durable.New(code, config)
	r.t.Cleanup(f.Close)
	return f
}

// deploy replaces the code of "flows".
func (r *rig) deploy(code body) *durable.Function {
	f := r.function(code, durable.Config{})
	r.workers["flows"] = f
	return f
}

func (r *rig) drain() int { return r.Drain(r.workers, r.options...) }

// loseTurn runs turns until one has had an effect. That is not committed and counts no attempt, as when the broker
// restarts.
func (r *rig) loseTurn(f *durable.Function) {
	r.Drain(parleytest.Workers{"flows": worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		if err := f.Handle(ctx, tx); err != nil || len(r.effects) == 0 {
			return err
		}
		return worker.NotForMe(errors.New("the broker has restarted"))
	})}, r.options...)
}

func (r *rig) runFor(span time.Duration) { r.RunFor(span, r.workers, r.options...) }

func (r *rig) post(name string, content client.Content) {
	r.Post("flows", content, client.ToGroup(name))
}

func (r *rig) start(name string) {
	r.post(name, flows.StartMessage("input"))
	r.drain()
}

func (r *rig) signal(name, text string) {
	r.post(name, note.New(text))
	r.drain()
}

func (r *rig) cancel(name string) {
	r.post(name, client.Content{Type: runs.TypeCancel})
	r.drain()
}

func (r *rig) log(effect string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.effects = append(r.effects, effect)
}

func (r *rig) effect(name string) func(context.Context, *attempt) error {
	return func(context.Context, *attempt) error {
		r.log(name)
		return nil
	}
}

// do runs steps that only log their names. A name that starts with "undo " is registered as a compensation.
func (r *rig) do(run *run, names ...string) error {
	for _, name := range names {
		if strings.HasPrefix(name, "undo ") {
			durable.Undo(run, name, r.effect(name))
		} else if err := durable.Do(run, name, r.effect(name)); err != nil {
			return err
		}
	}
	return nil
}

// wantEffects checks those since it was last called.
func (r *rig) wantEffects(want ...string) {
	r.t.Helper()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !slices.Equal(r.effects, want) {
		r.t.Fatalf("the effects were %q, want %q", r.effects, want)
	}
	r.effects = nil
}

func (r *rig) state(name string) runs.State {
	return parleytest.State[runs.State](r.Broker, "flows", name)
}

func (r *rig) wantStatus(name string, want runs.Status) runs.State {
	r.t.Helper()
	state := r.state(name)
	if state.Status != want {
		r.t.Fatalf("run %s is %q, want %q: %+v\nfailed turns: %v", name, state.Status, want, state, r.Failures())
	}
	return state
}

func (r *rig) wantResult(name, want string) {
	r.t.Helper()
	if got := string(r.wantStatus(name, runs.Done).Result); got != fmt.Sprintf("%q", want) {
		r.t.Fatalf("run %s has returned %s, want %q", name, got, want)
	}
}

func (r *rig) steps(name string) []runs.Step {
	r.t.Helper()
	_, steps, _, err := durable.Inspect(r.t.Context(), r.Reader("flows"), name)
	r.must(err)
	return steps
}

// records counts those of the run "x".
func (r *rig) records() int {
	r.t.Helper()
	query := messages.ReadRecords{Group: "x", Page: messages.Page{Limit: messages.MaxPage}}
	page, err := r.Reader("flows").Records(r.t.Context(), query)
	r.must(err)
	return len(page.Records)
}

// wantTidy checks that no turn has failed, and that no message, dialog, timer or dead letter is left.
func (r *rig) wantTidy() {
	r.t.Helper()
	if turns := r.RunFor(2*time.Hour, r.workers); turns > 0 {
		r.t.Errorf("timers were left, and have made %d turns", turns)
	}
	if failures := r.Failures(); len(failures) > 0 {
		r.t.Errorf("turns have failed: %v", failures)
	}
	for _, service := range []string{"flows", "children", "callee", "caller"} {
		dialogs, err := r.Admin().Dialogs(r.t.Context(), messages.DialogsQuery{Service: service})
		r.must(err)
		if status := r.Status(service); status.Depth+status.DeadLetters+len(dialogs.Endpoints) > 0 {
			r.t.Errorf("%s is left with %+v and %+v", service, status, dialogs.Endpoints)
		}
	}
}

// wantParked checks that one run is parked, for a reason with these parts.
func (r *rig) wantParked(parts ...string) {
	r.t.Helper()
	failures := r.Failures()
	if parked := r.Status("flows").Parked; parked != 1 || len(failures) == 0 {
		r.t.Fatalf("%d runs are parked, after %v", parked, failures)
	}
	for _, part := range parts {
		if reason := failures[len(failures)-1].Err.Error(); !strings.Contains(reason, part) {
			r.t.Fatalf("the reason %q lacks %q", reason, part)
		}
	}
}

func (r *rig) resume(name string) {
	r.t.Helper()
	filter := messages.GroupFilter{Service: "flows", Group: name}
	_, err := r.Admin().Resume(r.t.Context(), messages.Resume{GroupFilter: filter})
	r.must(err)
	r.drain()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// echo answers each note with its text, fails on "fail", only ends on "end", and answers "other" with another type.
func echo() worker.Handler {
	w := worker.New[struct{}]()
	worker.On(w, note, func(_ context.Context, t *worker.Turn[struct{}], text string) error {
		switch text {
		case "fail":
			t.Sender().Fail(402, "declined")
		case "end":
			t.Sender().End()
		case "other":
			t.Reply(client.Text("refusal", "no")).End()
		default:
			t.Reply(note.New(text)).End()
		}
		return nil
	})
	return w
}
