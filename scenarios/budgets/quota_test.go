package budgets

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

func TestAWorkerWaitsOutAnotherServicesQuota(t *testing.T) {
	t.Parallel()
	s := process.Serve(t)
	s.Apply(`{"services":{"a":{"max_attempts":1},"b":{"max_depth":2}}}`)
	ctx, stop := context.WithCancel(t.Context())
	a := client.New(s.Connect(), "a")
	must(t, failure(a.Do(ctx, func(ops *client.Ops) {
		for range 2 {
			ops.Post("a", client.Text("", "x"), client.ToGroup("g"))
		}
	})))
	outcomes := make(chan error, 100)
	served := make(chan error, 1)
	go func() {
		served <- worker.Serve(ctx, a, worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
			if attempt := tx.Delivery.Messages[0].Attempt; attempt != 1 {
				t.Errorf("this is attempt %d", attempt)
			}
			// More than the quota, which must not keep a turn waiting for good.
			for range 3 {
				tx.Post("b", client.Text("", "x"))
			}
			tx.Finally(func(_ messages.Reply, err error) { outcomes <- err })
			return nil
		}), worker.WithLogger(slog.New(slog.DiscardHandler)))
	}()
	must(t, <-outcomes)
	refused(t, "the second turn", <-outcomes, messages.Full)
	refused(t, "its next try", <-outcomes, messages.Full)
	if metrics := s.Metrics(); metrics["parley_full"] != 0 || metrics[`parley_service_max_depth{service="b"}`] != 2 {
		t.Errorf("the metrics are %v", metrics)
	}
	drain(t, client.New(s.Connect(), "b"))
	await(t, s, `parley_service_depth{service="a"}`, 0)
	stop()
	must(t, <-served)
}

func TestASourceWaitsOutItsServicesQuota(t *testing.T) {
	t.Parallel()
	const count, quota = 100, 3
	s := process.Serve(t)
	ctx := t.Context()
	admin := s.Apply(`{"services":{"a":{"max_depth":3},"b":{}},
		"sources":{"web":{"stream":"WEB","subjects":["web.*"],"to":"a","group_token":2}}}`)
	streams, err := jetstream.New(s.Connect())
	must(t, err)
	for i := range count {
		must(t, failure(streams.Publish(ctx, "web.g", []byte(strconv.Itoa(i)))))
	}
	await(t, s, `parley_source_problem{source="web"}`, 1)
	if problem := status(t, admin).Sources[0].Problem; !strings.Contains(problem, "max_depth") {
		t.Errorf("the source's problem is %q", problem)
	}
	a := client.New(s.Connect(), "a")
	must(t, failure(a.Do(ctx, func(ops *client.Ops) { ops.Post("b", large) })))
	for next := 0; next < count; {
		deliveries, err := a.Receive(ctx, messages.Receive{Wait: messages.MaxWait, Max: new(count)})
		must(t, err)
		if len(deliveries) == 0 || len(deliveries[0].Messages) > quota {
			t.Fatalf("for message %d came %+v", next, deliveries)
		}
		for _, message := range deliveries[0].Messages {
			if got := string(message.Bytes()); got != strconv.Itoa(next) {
				t.Fatalf("got message %s; want %d", got, next)
			}
			next++
		}
		must(t, failure(a.Consume(ctx, deliveries[0], nil)))
	}
	await(t, s, `parley_service_dead_letters{service="a"}`, 0)
}

func TestManySourcesTakeMessagesLargerThanTheirPulls(t *testing.T) {
	t.Parallel()
	const sources, each = 40, 2
	s := process.Serve(t, "--max-memory", "32MiB")
	var declared []string
	for i := range sources {
		declared = append(declared, fmt.Sprintf(`"s%d":{"stream":"WEB","subjects":["web.%[1]d"],"to":"a"}`, i))
	}
	streams, err := jetstream.New(s.Connect())
	must(t, err)
	web := jetstream.StreamConfig{Name: "WEB", Subjects: []string{"web.*"}}
	must(t, failure(streams.CreateStream(t.Context(), web)))
	// Every source reads all of a stream's subjects, and takes its own.
	for range each {
		must(t, failure(streams.Publish(t.Context(), "web.0", make([]byte, 512<<10))))
	}
	for i := range sources {
		must(t, failure(streams.Publish(t.Context(), "web."+strconv.Itoa(i), nil)))
	}
	s.Apply(`{"services":{"a":{}},"sources":{` + strings.Join(declared, ",") + `}}`)
	await(t, s, `parley_service_depth{service="a"}`, sources+each)
}
