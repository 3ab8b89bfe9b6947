package parleytest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Workers gives the handler of each service.
type Workers map[string]worker.Handler

// Drain runs workers until none has anything to do, and returns how many deliveries they took. They
// run one turn at a time, in the order of their names, so a test goes the same way each time. A
// message whose turn has failed, was left to another worker, or has met a conflict or a locked group
// too often, waits for the clock to move, as does one that a rate holds back.
//
// It also waits until sinks have published and sources have read all that they can.
func (b *Broker) Drain(workers Workers, options ...worker.Option) (deliveries int) {
	b.t.Helper()
	options = b.options(append([]worker.Option{worker.MaxReaders(1)}, options...))
	return must(b, func(ctx context.Context) (total int, _ error) {
		ctx = b.workerContext(ctx)
		for before := -1; total > before; {
			before = total
			b.Settle()
			if err := b.awaitRelays(ctx); err != nil {
				return total, err
			}
			for _, service := range slices.Sorted(maps.Keys(workers)) {
				taken, err := worker.Drain(ctx, b.Client(service), workers[service], options...)
				total += taken
				if err != nil {
					return total, err
				}
			}
		}
		return total, b.nondeterminism()
	})
}

// Serve runs a worker in the background, as in production, until stop is called or the test ends.
// Stop returns when the worker has.
func (b *Broker) Serve(service string, handler worker.Handler, options ...worker.Option) (stop func()) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(b.workerContext(context.Background()))
	conn := b.Connect()
	stopped := make(chan error, 1)
	c := client.New(conn, service)
	go func() { stopped <- worker.Serve(ctx, c, handler, b.options(options)...) }()
	halt := sync.OnceValue(func() error {
		defer conn.Close()
		defer c.Close()
		cancel()
		return errors.Join(<-stopped, b.nondeterminism())
	})
	stop = func() { b.check(halt()) }
	b.onClose(stop)
	return stop
}

// Failures returns the turns that have failed so far under [Broker.Drain] and [Broker.Serve], oldest
// first. They do not fail the test by themselves, since it may expect a retry.
func (b *Broker) Failures() []worker.Failure {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return slices.Clone(b.failures)
}

func (b *Broker) options(own []worker.Option) []worker.Option {
	log := slog.New(slog.NewTextHandler(b.log, nil))
	record := worker.OnFailure(func(failure worker.Failure) {
		// A test's bodies are no secret, and its broker is gone before anyone could ask it why.
		if details := failure.Err.Error(); details != messages.ForLog(failure.Err) {
			log.Warn("details of the failed turn", "service", failure.Service, "group", failure.Group, "error", details)
		}
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.failures = append(b.failures, failure)
	})
	return append([]worker.Option{worker.WithClock(b.Now), worker.WithLogger(log), record}, own...)
}
