package parleytest

import (
	"time"

	"github.com/parley/parley/actors/worker"
)

// RunUntil runs workers up to a moment, and returns how many deliveries they took. It moves the clock
// from deadline to deadline and does a [Broker.Drain] at each, so every handler sees the very time at
// which its timer, tick, retry or wait for a rate fell due. What is due at the moment itself is done too.
//
// It takes as long as there are deadlines, however far apart they are.
func (b *Broker) RunUntil(moment time.Time, workers Workers, options ...worker.Option) (deliveries int) {
	b.t.Helper()
	if moment.Before(b.Now()) {
		b.t.Fatal("cannot run until ", moment, ", since the clock stands at ", b.Now())
	}
	deliveries = b.Drain(workers, options...)
	for b.Now().Before(moment) {
		next := must(b, b.running.NextDeadline)
		if next.IsZero() || next.After(moment) {
			next = moment
		}
		b.clock.Advance(next.Sub(b.Now()))
		deliveries += b.Drain(workers, options...)
	}
	return deliveries
}

// RunFor is [Broker.RunUntil] for a span from now.
func (b *Broker) RunFor(span time.Duration, workers Workers, options ...worker.Option) (deliveries int) {
	b.t.Helper()
	return b.RunUntil(b.Now().Add(span), workers, options...)
}
