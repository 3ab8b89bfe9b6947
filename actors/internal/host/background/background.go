// Package background starts, paces and wakes goroutines. Workers link it, so it imports only the
// standard library.
package background

import (
	"context"
	"sync"
	"time"
)

// Spawn runs each function on a goroutine. Stop ends their context, and waits for them.
func Spawn(ctx context.Context, runs ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(func() { run(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Every calls do at once, and then at each interval until the context ends.
func Every(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ctx.Err() == nil; {
		do()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
}

// Pause returns after span, or when the context ends.
func Pause(ctx context.Context, span time.Duration) {
	select {
	case <-time.After(span):
	case <-ctx.Done():
	}
}

// Signal marks a channel that has room for one, unless it is marked already.
func Signal(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}
