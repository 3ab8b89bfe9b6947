package budgets

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

const catalog = `{"services":{"a":{"max_attempts":1},"b":{}}}`

var (
	large = client.Text("", strings.Repeat("x", 64<<10))
	key   = client.Key[int]{Name: "k", TTL: time.Hour}
)

func TestMain(m *testing.M) { process.Main(m) }

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, what string, err error, want messages.Code) {
	if t.Helper(); !errors.Is(err, want) {
		t.Errorf("%s: got %v; want %s", what, err, want)
	}
}

func failure[T any](_ T, err error) error { return err }

// await polls, since metrics give no signal.
func await(t *testing.T, s *process.Server, metric string, want float64) {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if got, ok := s.Metrics()[metric]; ok && got == want {
			return
		} else if time.Now().After(giveUp) {
			t.Fatalf("%s is %v; want %v", metric, got, want)
		}
	}
}

// fill posts to a service until the broker is full, and returns how many posts it took.
func fill(t *testing.T, c *client.Client, to string) (taken int) {
	t.Helper()
	for ; taken < 10_000; taken++ {
		if _, err := c.Do(t.Context(), func(ops *client.Ops) { ops.Post(to, large) }); errors.Is(err, messages.Full) {
			return taken
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Fatal("the broker never got full")
	return taken
}

func drain(t *testing.T, c *client.Client) int {
	t.Helper()
	count, err := worker.Drain(t.Context(), c, worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil }))
	must(t, err)
	return count
}

func TestAFullBrokerTakesOnlyWhatMakesRoom(t *testing.T) {
	t.Parallel()
	s, ctx := process.Serve(t, "--max-memory", "1MiB"), t.Context()
	admin, a := s.Apply(catalog), client.New(s.Connect(), "a")
	must(t, key.AddOrUpdate(ctx, a, 1))
	must(t, failure(a.Do(ctx, func(ops *client.Ops) { ops.Begin("b", client.Handle("h")).Send(client.Text("", "x")) })))
	taken := fill(t, a, "a")
	s.Restart()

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

		"parley_full": 1, "parley_leader": 1, "parley_keys": 1, "parley_memory_max_bytes": 1 << 20, `parley_service_depth{service="a"}`: float64(taken),
		`parley_requests_total{verb="call"}`: 1, `parley_refusals_total{code="full",verb="call"}`: 1, `parley_request_duration_seconds_count{verb="call"}`: 1,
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
	must(t, key.AddOrUpdate(ctx, a, 1))
}

func TestAWorkerWaitsOutAFullBroker(t *testing.T) {
	t.Parallel()
	s := process.Serve(t, "--max-memory", "1MiB")
	s.Apply(catalog)
	ctx, stop := context.WithCancel(t.Context())
	a, b := client.New(s.Connect(), "a"), client.New(s.Connect(), "b")
	must(t, failure(a.Do(ctx, func(ops *client.Ops) {
		for range 2 {
			ops.Post("a", client.Text("", "x"), client.ToGroup("g"))
		}
	})))
	fill(t, a, "b")
	outcomes, served := make(chan error, 100), make(chan error, 1)
	go func() {
		served <- worker.Serve(ctx, a, worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
			if attempt := tx.Delivery.Messages[0].Attempt; attempt != 1 {
				t.Errorf("this is attempt %d", attempt)
			}
			// One such turn uses up what workers are allowed beyond the budget.
			for range 8 {
				tx.Post("b", large)
			}
			tx.Finally(func(_ messages.Reply, err error) { outcomes <- err })
			return nil
		}), worker.WithLogger(slog.New(slog.DiscardHandler)))
	}()
	must(t, <-outcomes)
	refused(t, "the second turn", <-outcomes, messages.Full)
	refused(t, "its next try", <-outcomes, messages.Full)
	drain(t, b)
	await(t, s, `parley_service_depth{service="a"}`, 0)
	stop()
	must(t, <-served)
}

func TestASourceWaitsOutAFullBroker(t *testing.T) {
	t.Parallel()
	const count = 60
	s, ctx := process.Serve(t, "--max-memory", "1MiB"), t.Context()
	s.Apply(`{"services":{"a":{}},"sources":{"web":{"stream":"WEB","subjects":["web.*"],"to":"a","group_token":2}}}`)
	streams, err := jetstream.New(s.Connect())
	must(t, err)
	for i := range count {
		must(t, failure(streams.Publish(ctx, "web.g", append([]byte(strconv.Itoa(i)), large.Bytes()...))))
	}
	await(t, s, `parley_source_problem{source="web"}`, 1)
	a := client.New(s.Connect(), "a")
	for next := 0; next < count; {
		deliveries, err := a.Receive(ctx, messages.Receive{Wait: messages.MaxWait, Max: new(count)})
		if must(t, err); len(deliveries) == 0 {
			t.Fatalf("message %d never came", next)
		}
		for _, message := range deliveries[0].Messages {
			if got := strings.TrimRight(string(message.Bytes()), "x"); got != strconv.Itoa(next) {
				t.Fatalf("got message %s; want %d", got, next)
			}
			next++
		}
		must(t, failure(a.Consume(ctx, deliveries[0], nil)))
	}
	await(t, s, `parley_service_dead_letters{service="a"}`, 0)
}
