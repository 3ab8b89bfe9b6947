package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

func count(_ context.Context, t *turn, _ string) error {
	t.State++
	return nil
}

// Renewal runs in real time, so this broker has the system's clock. The lock must outlast a stall.
func TestASlowHandlerKeepsItsLock(t *testing.T) {
	t.Parallel()
	const lock = time.Second
	r := rig{t: t}
	ctx := t.Context()
	config := actors.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	broker, err := actors.Start(ctx, config)
	r.check(err)
	defer func() { r.check(broker.Stop()) }()
	conn, err := broker.Connect()
	r.check(err)
	admin := client.NewAdmin(conn)
	c := client.New(conn, "s")
	_, err = admin.Apply(ctx, messages.Apply{Catalog: parleytest.Services("s")})
	r.check(err)
	_, err = c.Do(ctx, func(ops *client.Ops) { ops.Post("s", note.New("")) })
	r.check(err)
	deliveries, err := worker.Drain(ctx, c, onNote(func(ctx context.Context, _ *turn, _ string) error {
		select {
		case <-time.After(10 * lock):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}), worker.LockFor(lock))
	r.check(err)
	status, err := admin.Status(ctx, messages.StatusQuery{})
	r.check(err)
	r.want("1 0", deliveries, status.Messages)
}

// stuck returns a handler whose first run lasts until its context ends, and tells the cause.
func stuck() (handler worker.Handler, started chan struct{}, causes chan error) {
	started = make(chan struct{})
	causes = make(chan error, 1)
	var ran atomic.Bool
	return onNote(func(ctx context.Context, t *turn, _ string) error {
		t.State = t.Message.Attempt
		if ran.Swap(true) {
			return nil
		}
		close(started)
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return ctx.Err()
	}), started, causes
}

func TestARestartCancelsTheTurnAndCountsNoAttempt(t *testing.T) {
	r := newRig(t)
	handler, started, causes := stuck()
	r.Serve("s", handler, worker.LockFor(time.Second))
	r.post("g", "")
	await(t, started)
	r.Restart()
	r.want("true", errors.Is(await(t, causes), messages.LockLost))
	r.until(isEmpty)
	r.want("1", r.state("g"))
}

func TestRestartsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	r := newRig(t)
	r.Serve("s", onNote(count), worker.MaxReaders(8), worker.WithLogger(slog.New(slog.DiscardHandler)))
	for range 3 {
		r.spread(1000, 10)
		r.Restart()
	}
	r.until(isEmpty)
	for group := range 10 {
		r.want("300", r.state(fmt.Sprint(group)))
	}
}

func TestStopLetsATurnFinishAndTakesNoMore(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	r.post("g", "", "")
	r.check(onNote(func(ctx context.Context, t *turn, _ string) error {
		stop()
		_, err := total.Increment(ctx, t, 1)
		return err
	}).Serve(ctx, r.Client("s"), worker.MaxReaders(1)))
	r.want("1 1 0", r.total(), r.head("g").Attempt, r.Status("s").Locked)
}

func TestStopReleasesATurnThatOutlastsIt(t *testing.T) {
	r := newRig(t)
	handler, started, causes := stuck()
	stop := r.Serve("s", handler, worker.StopTimeout(time.Millisecond))
	r.post("g", "")
	await(t, started)
	stop()
	r.want("true 1 1", errors.Is(await(t, causes), worker.ErrStopped), r.drain(handler), r.state("g"))
}

// A delivery on its way to a program that exits would stay locked, and cost an attempt.
func TestNothingIsDeliveredToAStoppedWorker(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	conn := r.Connect()
	stopped := make(chan error)
	go func() { stopped <- onNote(count).Serve(ctx, client.New(conn, "s")) }()
	r.until(func(status messages.ServiceStatus) bool { return status.Readers == 1 })
	stop()
	r.check(await(t, stopped))
	before := conn.Stats().InMsgs
	r.post("g", "")
	r.until(func(status messages.ServiceStatus) bool { return status.Readers+status.Locked == 0 })
	r.want("0 1", conn.Stats().InMsgs-before, r.head("g").Attempt)
}

func TestClosingItsClientStopsAWorker(t *testing.T) {
	r := newRig(t)
	service := client.New(r.Connect(), "s")
	stopped := make(chan error)
	go func() { stopped <- onNote(count).Serve(t.Context(), service) }()
	r.until(func(status messages.ServiceStatus) bool { return status.Readers == 1 })
	service.Close()
	r.want("true", errors.Is(await(t, stopped), client.ErrClosed))
}

func TestATurnTimeoutCountsAnAttempt(t *testing.T) {
	r := newRig(t)
	handler, _, _ := stuck()
	r.post("g", "")
	r.drain(handler, worker.TurnTimeout(time.Millisecond))
	r.want("2 context deadline exceeded", r.head("g").Attempt, r.head("g").LastFailure)
}

// The clock stands still, so no lock can lapse to free the group.
func TestADeadIdleWorkerDelaysNothing(t *testing.T) {
	r := newRig(t)
	conn := r.Connect()
	stopped := make(chan error)
	go func() { stopped <- onNote(count).Serve(t.Context(), client.New(conn, "s")) }()
	r.until(func(status messages.ServiceStatus) bool { return status.Readers == 1 })
	conn.Close()
	r.want("true", errors.Is(await(t, stopped), client.ErrClosed))
	r.Serve("s", onNote(count))
	r.until(func(status messages.ServiceStatus) bool { return status.Readers == 2 })
	r.post("g", "")
	r.until(isEmpty)
	r.want("1", r.state("g"))
}

func TestActivationWakesAWorkerWithNoReceiveWaiting(t *testing.T) {
	r := newRig(t)
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- worker.ServeOnActivation(ctx, r.Client("s"), onNote(count)) }()
	for range 5 {
		r.post("g", "")
		r.until(isEmpty)
		r.want("0", r.Status("s").Readers)
	}
	stop()
	r.want("<nil> 5", await(t, stopped), r.state("g"))
}

func TestDrainTakesTheWorkThatItMakes(t *testing.T) {
	r := newRig(t)
	r.post("", "x")
	branching := onNote(func(_ context.Context, t *turn, text string) error {
		if len(text) < 7 {
			t.Post("s", note.New(text+"x"))
			t.Post("s", note.New(text+"x"))
		}
		return nil
	})
	deliveries, err := worker.Drain(t.Context(), r.Client("s"), branching)
	r.want("127 <nil> 0", deliveries, err, r.Status("s").Depth)
}

type costly struct {
	worker.HandlerFunc
	closed chan struct{}
}

func (c costly) Close() error {
	c.closed <- struct{}{}
	return nil
}

func TestReadersGrowToTheMaximumAndShrinkToNone(t *testing.T) {
	r := newRig(t)
	started := make(chan struct{}, 100)
	closed := make(chan struct{}, 100)
	proceed := make(chan struct{})
	pool := worker.OnDemand(50*time.Millisecond, func(context.Context) (worker.Reader, error) {
		started <- struct{}{}
		return costly{func(context.Context, *worker.Tx) error { <-proceed; return nil }, closed}, nil
	})
	stop := r.Serve("s", pool, worker.MaxReaders(4))
	r.until(func(status messages.ServiceStatus) bool { return status.Readers == 1 })
	r.want("0", len(started))
	r.spread(20, 20)
	for range 4 {
		await(t, started)
	}
	r.want("4 16", r.Status("s").Locked, r.Status("s").Ready)
	close(proceed)
	r.until(isEmpty)
	for range 4 + len(started) {
		await(t, closed)
	}
	stop()
	r.want("<nil> 0", pool.Close(), len(closed))
}

func TestABrokenReaderIsReplaced(t *testing.T) {
	r := newRig(t)
	closed := make(chan struct{}, 10)
	pool := worker.OnDemand(time.Hour, func(context.Context) (worker.Reader, error) {
		return costly{func(_ context.Context, tx *worker.Tx) error {
			if tx.Group() == "0" {
				return fmt.Errorf("it crashed: %w", worker.ErrBroken)
			}
			return nil
		}, closed}, nil
	})
	r.spread(3, 3)
	r.want("3 1 <nil> 2", r.drain(pool), len(closed), pool.Close(), len(closed))
}

// Each turn changes its group's state and answers a dialog within the service, so the work never ends.
func BenchmarkTurns(b *testing.B) {
	broker := parleytest.Start(b, parleytest.Services("s"))
	broker.Do("s", func(ops *client.Ops) {
		for range 1000 {
			ops.Begin("s").Send(note.New("ball"))
		}
	})
	var turns atomic.Int64
	done := make(chan struct{})
	b.ReportAllocs()
	b.ResetTimer()
	broker.Serve("s", onNote(func(_ context.Context, t *turn, text string) error {
		t.State++
		t.Reply(note.New(text))
		if turns.Add(1) == int64(b.N) {
			close(done)
		}
		return nil
	}), worker.MaxReaders(256))
	<-done
	b.StopTimer()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "turns/s")
}
