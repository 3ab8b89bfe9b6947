// Package parleytest runs a real broker, with a clock that the test moves, in one line:
//
//	broker := parleytest.Start(t, parleytest.Services("shop", "orders"))
//
// Its methods fail the test in place of returning errors, so call them from the test's goroutine.
// Each returns when the broker has done all that follows from it.
package parleytest

import (
	"context"
	"io"
	"log/slog"
	"math"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// patience bounds each call, so that a test that hangs says where.
const patience = time.Minute

// Broker is a broker on a free port and a temporary directory. Its clock starts at noon UTC on
// 1 January 2030, and stands still until [Broker.Advance] or [Broker.RunUntil].
type Broker struct {
	t        reporter
	log      io.Writer
	clock    *actors.ManualClock
	config   actors.Config
	running  *actors.Broker
	conn     *nats.Conn
	admin    *client.Admin
	cleanups []func()
	forgets  bool

	mutex    sync.Mutex
	clients  map[string]*client.Client
	readers  map[string]*client.Reader
	failures []worker.Failure
}

type reporter interface {
	Helper()
	Fatal(args ...any)
}

type panicking struct{}

func (panicking) Helper()           {}
func (panicking) Fatal(args ...any) { panic(args[0]) }

// Start starts a broker, applies the catalogs, and stops it when the test ends. The broker logs
// nothing; workers log their failed turns to the test, and [Broker.Failures] lists them.
func Start(t testing.TB, catalogs ...messages.Catalog) *Broker {
	t.Helper()
	b := &Broker{t: t, log: t.Output()}
	t.Cleanup(b.Close)
	b.open(catalogs)
	return b
}

// Open is [Start] for an example, which has no test. It panics on a failure, logs nothing, and must
// be closed.
func Open(catalogs ...messages.Catalog) *Broker {
	b := &Broker{t: panicking{}, log: io.Discard}
	b.open(catalogs)
	return b
}

// Services returns a catalog of services that accept any message.
func Services(names ...string) messages.Catalog {
	services := make(map[string]messages.Service, len(names))
	for _, name := range names {
		services[name] = messages.Service{}
	}
	return messages.Catalog{Services: services}
}

func (b *Broker) open(catalogs []messages.Catalog) {
	b.t.Helper()
	dir, err := os.MkdirTemp("", "parleytest-")
	b.check(err)
	b.onClose(func() { b.check(os.RemoveAll(dir)) })
	b.clock = actors.NewManualClock(time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC))
	b.clients = map[string]*client.Client{}
	b.readers = map[string]*client.Reader{}
	b.config = actors.Config{
		DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler), Clock: b.clock,
		// Turns needs all of history, which would give way to age, to size and to a disk that runs low.
		History: math.MaxInt64, HistoryBytes: math.MaxInt64, MinFreeBytes: 1,
	}
	b.running = must(b, func(ctx context.Context) (*actors.Broker, error) { return actors.Start(ctx, b.config) })
	b.onClose(func() { b.check(b.running.Stop()) })
	b.config.Listen = strings.TrimPrefix(b.running.URL(), "nats://")
	b.conn = b.Connect()
	b.admin = client.NewAdmin(b.conn)
	for _, catalog := range catalogs {
		must(b, func(ctx context.Context) (*messages.CatalogChanges, error) {
			return b.admin.Apply(ctx, messages.Apply{Catalog: catalog})
		})
	}
}

// Close stops the workers and the broker, and removes its data. [Start] sees to that by itself.
func (b *Broker) Close() {
	cleanups := b.cleanups
	b.cleanups = nil
	// Deferred, so that all run, last first, even if one fails the test.
	for _, cleanup := range cleanups {
		defer cleanup()
	}
}

// URL returns the address of the broker's NATS server, which a restart keeps.
func (b *Broker) URL() string { return "nats://" + b.config.Listen }

// Connect returns a new connection, which reconnects after a restart and is closed with the broker.
func (b *Broker) Connect() *nats.Conn {
	b.t.Helper()
	conn, err := nats.Connect(b.URL(),
		nats.MaxReconnects(-1), nats.ReconnectWait(5*time.Millisecond), nats.ReconnectJitter(0, 0))
	b.check(err)
	b.onClose(conn.Close)
	return conn
}

// Client returns the client that acts under a name. Any goroutine may call it.
func (b *Broker) Client(name string) *client.Client {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.clients[name] == nil {
		b.clients[name] = client.New(b.conn, name)
	}
	return b.clients[name]
}

// Reader returns the reader of what a name holds. Any goroutine may call it.
func (b *Broker) Reader(name string) *client.Reader {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.readers[name] == nil {
		b.readers[name] = client.NewReader(b.conn, name)
	}
	return b.readers[name]
}

// Admin returns a client for the operator's commands.
func (b *Broker) Admin() *client.Admin { return b.admin }

// Now returns the broker's time. Any goroutine may call it.
func (b *Broker) Now() time.Time { return b.clock.Now() }

// Advance moves the clock, and returns when the timers, lifetimes, retry delays, locks and TTLs
// that fell due have taken effect. It runs no handler: follow it with [Broker.Drain], or use
// [Broker.RunFor].
func (b *Broker) Advance(by time.Duration) {
	b.t.Helper()
	b.Settle()
	b.clock.Advance(by)
	b.Settle()
}

// Settle returns when the broker has answered all that the clients from [Broker.Client] have sent.
func (b *Broker) Settle() {
	b.t.Helper()
	must(b, func(ctx context.Context) (struct{}, error) {
		if err := b.conn.FlushWithContext(ctx); err != nil {
			return struct{}{}, err
		}
		return struct{}{}, b.running.Settle(ctx)
	})
}

// Restart stops the broker and starts it again from its journal. Locks are lost; all else stays.
func (b *Broker) Restart() {
	b.t.Helper()
	b.check(b.running.Stop())
	b.running = must(b, func(ctx context.Context) (*actors.Broker, error) { return actors.Start(ctx, b.config) })
	// It is answered once the connection is back.
	must(b, b.admin.Catalog)
}

func (b *Broker) onClose(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func must[T any](b *Broker, call func(context.Context) (T, error)) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	value, err := call(ctx)
	b.check(err)
	return value
}
