// Package load keeps a broker busy while a test does it harm, and then audits what it kept.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages/client"
)

// Patience is how long a load goes without progress before it fails.
const Patience = time.Minute

// Load is clients that run until Finish. Its methods belong on the test's goroutine.
type Load struct {
	// Options, if set before the first client starts, are those of each.
	Options []client.Option
	// WithoutWorker keeps to the client, since the worker needs a broker of this build.
	WithoutWorker bool

	tb      testing.TB
	connect func() *nats.Conn
	pace    time.Duration
	ctx     context.Context
	stop    context.CancelCauseFunc
	closing atomic.Bool
	// progress gets a signal for each acknowledged commit, if anyone is listening.
	progress chan struct{}
	// Producers end when the load is closing, and workers only when it stops.
	producers, workers sync.WaitGroup
	// drains wait for the workers to catch up.
	drains []func()
	audits []func(*nats.Conn)
	// trade is nil without [Load.Orders].
	trade *trade
}

// New returns a load with no clients yet. Each will pause for pace between two of its commits.
func New(tb testing.TB, connect func() *nats.Conn, pace time.Duration) *Load {
	l := &Load{tb: tb, connect: connect, pace: pace, progress: make(chan struct{})}
	l.ctx, l.stop = context.WithCancelCause(tb.Context())
	tb.Cleanup(l.halt)
	return l
}

// Await returns after this many more acknowledged commits.
func (l *Load) Await(commits int) {
	l.tb.Helper()
	for range commits {
		l.await(l.progress)
	}
}

// Finish lets the clients complete what they have begun, and stops them.
func (l *Load) Finish() {
	l.tb.Helper()
	l.closing.Store(true)
	finished := make(chan struct{})
	go func() { l.producers.Wait(); close(finished) }()
	l.await(finished)
	for _, drain := range l.drains {
		drain()
	}
	l.halt()
}

// Audit fails the test unless all that was acknowledged took effect exactly once, and in order. It
// comes after Finish.
func (l *Load) Audit() {
	conn := l.connect()
	for _, audit := range l.audits {
		audit(conn)
	}
}

func (l *Load) halt() {
	l.stop(nil)
	l.producers.Wait()
	l.workers.Wait()
}

func (l *Load) await(signal <-chan struct{}) {
	l.tb.Helper()
	select {
	case <-signal:
	case <-l.ctx.Done():
	case <-time.After(Patience):
		l.tb.Fatal("the load is stuck, so a message or a lock is lost")
	}
	must(l.tb, context.Cause(l.ctx))
}

func (l *Load) start(among *sync.WaitGroup, run func(context.Context) error) {
	among.Go(func() {
		if err := run(l.ctx); err != nil {
			l.stop(err)
		}
	})
}

func (l *Load) acknowledged() {
	select {
	case l.progress <- struct{}{}:
	default:
	}
	time.Sleep(l.pace)
}

// Eventually tries until there is no error. The first try gets a second, since elections drop questions.
// One that runs out of time doubles that for the next, since the machine may only be slow.
func Eventually(tb testing.TB, try func(context.Context) error) {
	tb.Helper()
	limit := time.Second
	for deadline, tick := time.Now().Add(Patience), time.Tick(20*time.Millisecond); ; <-tick {
		ctx, cancel := context.WithTimeout(tb.Context(), limit)
		err := try(ctx)
		if ctx.Err() != nil {
			limit *= 2
		}
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %s: %v", Patience, err)
		}
	}
}

func patient(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), Patience)
	tb.Cleanup(cancel)
	return ctx
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
