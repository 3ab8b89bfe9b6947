package faults

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Each turn draws a number from one key and posts it, so a lost, doubled or misled turn shows in the numbers.
func TestAHotKeyStaysExactWhenTheBrokerIsKilled(t *testing.T) {
	t.Parallel()
	const turns, killEvery = 1500, 400
	services := map[string]messages.Service{"draw": {MaxAttempts: new(1)}, "audit": {}}
	server := serve(t, messages.Catalog{Services: services})
	audit := client.New(connect(t, server), "audit")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	if _, err := audit.Do(ctx, func(ops *client.Ops) {
		for i := range turns {
			ops.Post("draw", client.Content{}, client.ToGroup(strconv.Itoa(i%100)))
		}
	}); err != nil {
		t.Fatal(err)
	}

	counter := client.Key[int]{Name: "n", TTL: time.Hour, Global: true}
	drawn := client.Type[int]("drawn")
	var runs atomic.Int64
	killNow := make(chan struct{}, 1)
	draw := worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		number, err := counter.Increment(ctx, tx, 1)
		tx.Post("audit", drawn.New(number), client.ToGroup("all"))
		if run := runs.Add(1); run%killEvery == 0 && run <= 3*killEvery {
			killNow <- struct{}{}
		}
		return err
	})
	for range 2 {
		service := client.New(connect(t, server), "draw")
		running.Go(func() {
			silent := worker.WithLogger(slog.New(slog.DiscardHandler))
			err := worker.Serve(ctx, service, draw, worker.MaxReaders(32), silent)
			if err != nil {
				t.Error(err)
			}
		})
	}
	for range 3 {
		select {
		case <-killNow:
		case <-ctx.Done():
			t.Fatalf("stuck after %d runs", runs.Load())
		}
		server.Kill()
		server.Start()
	}

	var numbers []int
	for len(numbers) < turns {
		deliveries, err := audit.Receive(ctx, messages.Receive{Max: new(turns), Wait: messages.Duration(time.Second)})
		for _, delivery := range deliveries {
			for i := range delivery.Messages {
				number, _ := drawn.Read(&delivery.Messages[i]) // A failure leaves 0, which no turn draws.
				numbers = append(numbers, number)
			}
			_, consumeErr := audit.Consume(ctx, delivery, nil)
			err = errors.Join(err, consumeErr)
		}
		if err != nil {
			t.Fatalf("after %d numbers: %v", len(numbers), err)
		}
	}
	sum, _, err := counter.TryGetValue(ctx, audit)
	// They come in the order of their commits.
	exact := numbers[0] == 1 && slices.IsSorted(numbers) && len(slices.Compact(numbers)) == turns
	if sum != turns || !exact || err != nil {
		t.Errorf("the sum is %d (%v) after the numbers %v", sum, err, numbers)
	}
}
