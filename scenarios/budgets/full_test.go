package budgets

import (
	"bytes"
	"net/http"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// exhaust restarts a broker with more disk to keep free than any has.
func exhaust(t *testing.T, s *process.Server) {
	t.Helper()
	s.SetFlags("--min-free-disk", "1000PiB")
	s.Restart()
	await(t, s, "parley_full", 1)
}

func TestAFullBrokerTakesOnlyWhatMakesRoom(t *testing.T) {
	t.Parallel()
	const taken = 16
	s := process.Serve(t)
	ctx := t.Context()
	admin := s.Apply(catalog)
	a := client.New(s.Connect(), "a")
	must(t, key.AddOrUpdate(ctx, a, 1))
	must(t, failure(a.Do(ctx, func(ops *client.Ops) { ops.Begin("b", client.Handle("h")).Send(client.Text("", "x")) })))
	for range taken {
		must(t, failure(a.Do(ctx, func(ops *client.Ops) { ops.Post("a", large) })))
	}
	exhaust(t, s)

	for what, build := range map[string]func(*client.Ops){
		"begin": func(ops *client.Ops) { ops.Begin("b") },
		"send":  func(ops *client.Ops) { ops.On("h").Send(large) },
		"timer": func(ops *client.Ops) { ops.SetTimer("t", time.Hour, client.Group("g")) },
		"state": func(ops *client.Ops) { ops.SetState(1, client.Group("g")) },
	} {
		refused(t, what, failure(a.Do(ctx, build)), messages.Full)
	}
	refused(t, "a key", key.At("2").AddOrUpdate(ctx, a, 1), messages.Full)
	refused(t, "a call", failure(a.Call(ctx, client.Call{To: "b"})), messages.Full)
	begin := messages.Request{Commit: &messages.Commit{Ops: []messages.Op{{Kind: messages.OpBegin, To: "b"}}}}
	must(t, failure(a.Batch(ctx, []messages.Request{begin, begin})))
	metrics := s.Metrics()
	for name, want := range map[string]float64{
		`parley_refusals_total{code="full",verb="batch"}`: 2,

		"parley_full": 1, "parley_leader": 1, "parley_keys": 1, `parley_service_depth{service="a"}`: taken,
		`parley_requests_total{verb="call"}`:                 1,
		`parley_refusals_total{code="full",verb="call"}`:     1,
		`parley_request_duration_seconds_count{verb="call"}`: 1,
	} {
		if metrics[name] != want {
			t.Errorf("%s is %v; want %v", name, metrics[name], want)
		}
	}
	if status, body := s.Get("/readyz"); status != http.StatusOK {
		t.Errorf("a full broker is not ready: %s", body)
	}

	if _, found, err := key.TryRemove(ctx, a); !found || err != nil {
		t.Errorf("remove a key: %t, %v", found, err)
	}
	must(t, failure(a.Do(ctx, func(ops *client.Ops) { ops.On("h").End() })))
	must(t, failure(admin.Pause(ctx, messages.Pause{Service: "b"})))
	if drained := drain(t, a); drained != taken {
		t.Errorf("drained %d of %d", drained, taken)
	}
}

func TestAFullBrokerStoresNothingForReadsTTLsOrRedrives(t *testing.T) {
	t.Parallel()
	s := process.Serve(t)
	ctx := t.Context()
	admin := s.Apply(catalog)
	a := client.New(s.Connect(), "a")
	must(t, key.AddOrUpdate(ctx, a, 7))
	must(t, a.Conn().Publish(subjects.Post("misspelt"), []byte("x")))
	await(t, s, `parley_service_dead_letters{service="misspelt"}`, 1)
	exhaust(t, s)
	before := status(t, admin)

	for subject, request := range map[string]string{
		subjects.API(messages.VerbState, "a"):  `{"id":"1","command":"TryGetValue","key":"k"}`,
		subjects.API(messages.VerbCommit, "a"): `{"id":"2","ops":[{"op":"state","command":"TryGetValue","key":"k"}]}`,
	} {
		reply, err := a.Conn().Request(subject, []byte(request), time.Minute)
		must(t, err)
		if !bytes.Contains(reply.Data, []byte(`"value":7`)) {
			t.Errorf("%s gets %s", request, reply.Data)
		}
	}
	refused(t, "UpdateTTL", failure(key.UpdateTTL(ctx, a)), messages.Full)
	redrive := messages.DeadRedrive{To: "a"}
	redrive.All = true
	refused(t, "a redrive", failure(admin.Redrive(ctx, redrive)), messages.Full)

	after := status(t, admin)
	if after.Position != before.Position || after.Totals != before.Totals {
		t.Errorf("the broker went from %+v at %d to %+v at %d",
			before.Totals, before.Position, after.Totals, after.Position)
	}
}
