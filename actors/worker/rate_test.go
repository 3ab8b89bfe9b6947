package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/parleytest"
)

func newLimitedRig(t *testing.T, limit messages.DeliveryLimit) rig {
	services := map[string]messages.Service{"s": {Limits: []messages.DeliveryLimit{limit}, MaxAttempts: new(1)}}
	return newRig(t, messages.Catalog{Services: services})
}

func perMinute(count int) messages.DeliveryLimit {
	return messages.DeliveryLimit{Rate: messages.Rate{Count: count, Per: messages.Duration(time.Minute)}}
}

// runs returns the minute of each run of a handler in the next half hour.
func (r rig) runs(handler func(context.Context, *turn, string) error, options ...worker.Option) (minutes []int) {
	noting := onNote(func(ctx context.Context, t *turn, text string) error {
		minutes = append(minutes, t.Now().Minute())
		return handler(ctx, t, text)
	})
	r.RunFor(30*time.Minute, parleytest.Workers{"s": noting}, options...)
	return minutes
}

func TestARateCountsTheRunAfterAConflict(t *testing.T) {
	r := newLimitedRig(t, perMinute(1))
	r.post("g", "")
	conflicts := 2
	minutes := r.runs(func(ctx context.Context, t *turn, _ string) error {
		_, err := total.Increment(ctx, t, 1)
		if err == nil && conflicts > 0 {
			conflicts--
			_, err = total.Increment(ctx, r.Client("caller"), 10)
		}
		return err
	})
	r.want("[0 1 2] 21 []", minutes, r.total(), r.Failures())
}

func TestARateCountsEachRunThatIsAskedFor(t *testing.T) {
	r := newLimitedRig(t, perMinute(1))
	r.post("g", "")
	minutes := r.runs(func(context.Context, *turn, string) error { return worker.ErrRunAgain })
	r.want("[0 1 2 3 4 5 6 7 8] 1", minutes, r.Status("s").Parked)
}

func TestUnderARateATurnTakesOneMessage(t *testing.T) {
	r := newLimitedRig(t, perMinute(5))
	r.post("g", "", "", "", "", "")
	most := 0
	minutes := r.runs(func(_ context.Context, t *turn, _ string) error {
		most = max(most, len(t.Delivery.Messages))
		return nil
	}, worker.MaxMessages(2))
	r.want("[0 0 0 0 0] 1", minutes, most)
}

func TestAWorkerThatALimitHoldsBackAsksNothing(t *testing.T) {
	r := newLimitedRig(t, perMinute(2))
	r.spread(10, 10)
	handled := make(chan struct{}, 10)
	r.Serve("s", onNote(func(context.Context, *turn, string) error {
		handled <- struct{}{}
		return nil
	}))
	for left := 8; left >= 4; left -= 2 {
		await(t, handled)
		await(t, handled)
		// One receive waits at the broker, and the worker holds no group meanwhile.
		r.until(func(s messages.ServiceStatus) bool { return s.Limited == left && s.Locked == 0 && s.Readers == 1 })
		r.want("0", len(handled))
		r.Advance(time.Minute)
	}
}

func TestAWorkerOnActivationIsWokenWhenARateHasRoom(t *testing.T) {
	r := newLimitedRig(t, perMinute(1))
	r.spread(3, 3)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	idle := onNote(func(context.Context, *turn, string) error { return nil })
	go func() { served <- worker.ServeOnActivation(ctx, r.Client("s"), idle) }()
	for left := 2; left >= 0; left-- {
		r.until(func(s messages.ServiceStatus) bool { return s.Depth == left })
		r.Advance(time.Minute)
	}
	stop()
	r.check(await(t, served))
}

func TestSeveralWorkersKeepToOneLimitAndUseAllOfIt(t *testing.T) {
	const seats, groups = 3, 12
	r := newLimitedRig(t, messages.DeliveryLimit{Concurrent: seats})
	entered := make(chan struct{}, groups)
	proceed := make(chan struct{})
	for range 2 {
		r.Serve("s", onNote(func(ctx context.Context, _ *turn, _ string) error {
			entered <- struct{}{}
			select {
			case <-proceed:
			case <-ctx.Done():
			}
			return ctx.Err()
		}))
	}
	r.spread(groups, groups)
	for range seats - 1 {
		await(t, entered)
	}
	for range groups - seats + 1 {
		// Every seat has a handler that runs.
		await(t, entered)
		r.want("3 0", r.Status("s").Locked, len(entered))
		proceed <- struct{}{}
	}
	close(proceed)
	r.until(isEmpty)
}
