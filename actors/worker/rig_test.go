package worker_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

var (
	note  = client.Type[string]("note")
	total = client.Key[int]{Name: "total", TTL: time.Hour, Global: true}
)

type turn = worker.Turn[int]

// rig is a broker with the service "s", which is tested, and its peers "caller" and "callee".
type rig struct {
	*parleytest.Broker
	t *testing.T
}

func newRig(t *testing.T, catalogs ...messages.Catalog) rig {
	t.Parallel()
	services := []messages.Catalog{parleytest.Services("s", "caller", "callee")}
	return rig{parleytest.Start(t, append(services, catalogs...)...), t}
}

func onNote(handler func(context.Context, *turn, string) error) *worker.Worker[int] {
	w := worker.New[int]()
	worker.On(w, note, handler)
	return w
}

func (r rig) post(group string, texts ...string) {
	r.Do("caller", func(ops *client.Ops) {
		for _, text := range texts {
			ops.Post("s", note.New(text), client.ToGroup(group))
		}
	})
}

func (r rig) spread(count, groups int) {
	r.Do("caller", func(ops *client.Ops) {
		for i := range count {
			ops.Post("s", note.New(""), client.ToGroup(strconv.Itoa(i%groups)))
		}
	})
}

func (r rig) drain(handler worker.Handler, options ...worker.Option) int {
	return r.Drain(parleytest.Workers{"s": handler}, options...)
}

func (r rig) state(group string) int { return parleytest.State[int](r.Broker, "s", group) }

// head returns the next message of a group, even if it is parked.
func (r rig) head(group string) messages.Message {
	r.t.Helper()
	peeked, err := r.Admin().Peek(r.t.Context(), messages.PeekQuery{Service: "s", Group: group})
	r.check(err)
	return peeked.Groups[0].Messages[0]
}

func (r rig) total() int {
	r.t.Helper()
	value, _, err := total.TryGetValue(r.t.Context(), r.Client("caller"))
	r.check(err)
	return value
}

func (r rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// want compares values, as they print.
func (r rig) want(expected string, got ...any) {
	r.t.Helper()
	if text := fmt.Sprintln(got...); text != expected+"\n" {
		r.t.Fatalf("got %swant %s", text, expected)
	}
}

// until polls for what the broker does not signal.
func (r rig) until(holds func(messages.ServiceStatus) bool) {
	r.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(r.Status("s")); r.Settle() {
		if time.Now().After(deadline) {
			r.t.Fatalf("still %+v", r.Status("s"))
		}
	}
}

func isEmpty(status messages.ServiceStatus) bool { return status.Depth == 0 }

func await[T any](t *testing.T, signals <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-signals:
	case <-time.After(30 * time.Second):
		t.Fatal("no signal came")
	}
	return value
}
