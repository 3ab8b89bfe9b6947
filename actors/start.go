// Package actors starts and stops a Parley broker inside any Go program.
package actors

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/host/hostclock"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	config Config
	core   broker.Config
	dir    *embedded.Directory
	// clients is nil on an outside NATS.
	clients *embedded.Server
	// journalServer is nil if the journal is outside.
	journalServer *embedded.Server
	conn          *nats.Conn
	streams       persistence.Config
	minFree       uint64
	restoration   *persistence.Restoration
	// maxPayload is that of the server which conn is on.
	maxPayload atomic.Int64
	// journal is nil until its JetStream has answered.
	journal atomic.Pointer[persistence.Journal]
	// node is nil unless another process may lead.
	node  *node
	stats gateway.Stats
	watch clientsWatch
	// term is nil while this process does not lead.
	term atomic.Pointer[term]
	// state is nil while none is loaded.
	state atomic.Pointer[localState]
	trims trims
	done  <-chan struct{}

	closers closers
	stop    func() error
}

// closers undo the steps of a start, and run last first.
type closers []func() error

func (c *closers) add(closer func() error) { *c = append(*c, closer) }

func (c *closers) call(closer func()) { c.add(func() error { closer(); return nil }) }

func (c *closers) close() (err error) {
	for _, closer := range slices.Backward(*c) {
		err = errors.Join(err, closer())
	}
	return err
}

// Start loads a broker's state, and returns when it takes requests or stands
// by. A node of a cluster waits no more than a moment for the others; see [Broker.Ready]. If it
// turns out to be a stranger to them, it fails to start or, later, halts. The context bounds only
// the start. A journal that is damaged gives a [*persistence.DamageError].
func Start(ctx context.Context, config Config) (*Broker, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	b := &Broker{config: config}
	b.stop = sync.OnceValue(b.closers.close)
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.stop())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context) (err error) {
	b.dir, err = embedded.Lock(b.config.DataDir)
	if err != nil {
		return err
	}
	b.closers.add(b.dir.Unlock)
	if err := b.dir.Claim(b.config.layout()); err != nil {
		return err
	}
	if err := os.RemoveAll(b.dir.Path(embedded.ScratchFolder)); err != nil {
		return err
	}
	b.closers.call(b.keepLastSeen())
	if err := b.openClients(ctx); err != nil {
		return err
	}
	b.closers.call(b.followConnection())
	if err := b.connectJournal(ctx); err != nil {
		return err
	}
	_, realClock := b.config.Clock.(*hostclock.Clock)
	b.core = broker.Config{
		Name: b.config.Broker, Limits: b.limits(),
		Logger: b.config.Logger, MaxMemory: int(b.config.MaxMemoryBytes), Describe: b.describe,
		Outside: b.config.Journal != nil, CacheBytes: b.config.rowCacheBytes(), RealClock: realClock,
	}
	if b.config.shared() {
		return b.startNode(ctx)
	}
	return b.startAlone(ctx)
}

// runUntilStopped runs the broker's terms in the background, with the upkeep of its store. What run
// returns is the fault that halted it, if any.
func (b *Broker) runUntilStopped(run func(context.Context) error) {
	running, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	var fault error
	go func() {
		defer close(done)
		defer background.Spawn(running, b.tendStore, b.purgeBehindHistory)()
		fault = run(running)
	}()
	b.done = done
	b.closers.add(func() error {
		stop()
		<-done
		return fault
	})
}

// Journal returns a reader of the broker's history, which works until Stop. It is nil while a node
// has yet to reach its cluster.
func (b *Broker) Journal() *persistence.Reader {
	if journal := b.journal.Load(); journal != nil {
		return journal.Reader
	}
	return nil
}

// Done is closed when the broker answers no more: after Stop, or when it has halted on a fault,
// which Stop then returns.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Stop answers the requests that have been admitted, hands over to a standby if there is one, closes
// the stores and unlocks the data directory. Open transactions roll back, and count no attempt. Stopping again does nothing.
func (b *Broker) Stop() error { return b.stop() }
