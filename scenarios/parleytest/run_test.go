package parleytest_test

import (
	"context"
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

func TestARunStopsAtEveryKindOfDeadline(t *testing.T) {
	t.Parallel()
	broker := parleytest.Start(t, parleytest.CatalogFile(t, writeCatalog(t, `
services:
  s: {retry_delay: 7m}
  slow: {limits: [{rate: 1/3m}]}
  nobody: {}
schedules:
  hourly: {cron: "@hourly", to: s, type: tick}
`)))
	var seen []string
	record := worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		message := tx.Delivery.Messages[0]
		seen = append(seen, tx.Now().Format("15:04:05 ")+message.Type)
		if message.Type == "failing" && message.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	broker.Post("slow", client.Text("held", ""))
	if held, err := broker.Client("slow").Receive(t.Context(), messages.Receive{}); len(held) != 1 {
		t.Fatal(held, err)
	}
	broker.Post("s", client.Text("abandoned", ""))
	if held, err := broker.Client("s").Receive(t.Context(), messages.Receive{}); len(held) != 1 {
		t.Fatal(held, err)
	}
	broker.Do("s", func(ops *client.Ops) {
		ops.Post("s", client.Text("failing", ""))
		ops.Post("s", client.Text("later", ""), client.At(broker.Now().Add(20*time.Minute)))
		ops.SetTimerAt("t", broker.Now().Add(30*time.Minute), client.Group("g"))
		ops.Begin("nobody", client.Lifetime(40*time.Minute))
		ops.SetTimer("too late", time.Hour+time.Nanosecond, client.Group("g"))
	})

	start := broker.Now()
	deliveries := broker.RunFor(time.Hour, parleytest.Workers{"s": record, "slow": record})
	want := []string{
		"12:00:00 failing", "12:03:00 held", "12:07:00 failing", "12:07:30 abandoned", "12:20:00 later",
		"12:30:00 parley/timer", "12:40:00 parley/error", "13:00:00 tick",
	}
	if !slices.Equal(seen, want) || deliveries != len(want) {
		t.Errorf("%d deliveries: %q\nwant %q", deliveries, seen, want)
	}
	if passed := broker.Now().Sub(start); passed != time.Hour {
		t.Errorf("the clock has moved by %s", passed)
	}
}

func TestARunDoesNotGoBack(t *testing.T) {
	t.Parallel()
	test := &spy{TB: t}
	broker := parleytest.Start(test)
	done := make(chan struct{})
	go func() {
		defer close(done)
		broker.RunFor(-time.Second, nil)
	}()
	<-done
	if !strings.Contains(test.told.String(), "the clock stands at 2030-01-01 12:00:00") {
		t.Errorf("told %q", &test.told)
	}
}

func BenchmarkADeadline(b *testing.B) {
	catalog := parleytest.Services("a", "b", "c")
	catalog.Schedules = map[string]messages.Schedule{"daily": {Cron: "@daily", To: "a"}}
	broker := parleytest.Start(b, catalog)
	idle := worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil })
	b.ResetTimer()
	broker.RunFor(time.Duration(b.N)*24*time.Hour, parleytest.Workers{"a": idle, "b": idle, "c": idle})
}

// A quarter of a year in one call, across the start of summer time.
func ExampleBroker_RunUntil() {
	catalog := parleytest.Services("reports")
	catalog.Schedules = map[string]messages.Schedule{
		"monthly": {Cron: "0 9 1 * *", Zone: "Europe/Berlin", To: "reports", Type: "report"},
	}
	reports := worker.New[struct{}]()
	reports.OnMessage("report", func(_ context.Context, t *worker.Turn[struct{}]) error {
		tick, _ := t.Tick()
		fmt.Println(tick.Format(time.RFC3339), "at", t.Now().Format("15:04 MST"))
		return nil
	})

	broker := parleytest.Open(catalog)
	defer broker.Close()
	broker.RunUntil(time.Date(2030, time.April, 15, 0, 0, 0, 0, time.UTC), parleytest.Workers{"reports": reports})
	// Output:
	// 2030-02-01T09:00:00+01:00 at 08:00 UTC
	// 2030-03-01T09:00:00+01:00 at 08:00 UTC
	// 2030-04-01T09:00:00+02:00 at 07:00 UTC
}
