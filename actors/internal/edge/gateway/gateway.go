// Package gateway joins a broker to NATS: requests in, in the order of their arrival, and replies
// out. Decoding, validation and encoding happen here, beside the broker rather than in it.
package gateway

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/checks"
	"github.com/parley/parley/actors/internal/edge/relay"
	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// Config holds the parts of a gateway.
type Config struct {
	Conn   *nats.Conn
	Broker string
	Limits func() messages.Limits
	Logger *slog.Logger
	Stats  *Stats
	// Side has the admin verbs that run beside the broker.
	Side map[messages.Verb]SideVerb
	// Epoch is the one in which this process leads. A gateway serves only one.
	Epoch uint64
	// JournalEnd returns the end of the journal.
	JournalEnd  func() persistence.Cursor
	ReadJournal rebuild.Reading
	Spool       spool.Config
	// UnreadBytes bounds the requests that wait to be read. Zero means the most.
	UnreadBytes int
	// NoCourier keeps the broker from all other brokers, as a fork must be.
	NoCourier bool
	// Lookout and Permissions belong to the process, and outlive the gateway.
	Lookout     *Lookout
	Permissions *Permissions
}

// Gateway is the broker's end of the clients' NATS.
type Gateway struct {
	Config
	prefix  string
	bounces bounceSubjects
	engine  *engine.Engine
	relay   *relay.Relay
	backlog *backlog
	// line holds the requests that wait for costly checks.
	line       *checks.Line
	losses     losses
	onLost     func(service string)
	unanswered postCounts
	// unread is the subscription to requests. It is kept here too for readers that must not wait for the mutex.
	unread   atomic.Pointer[nats.Subscription]
	stopWork func()
	// sideRequests is a semaphore for the requests that run beside the broker.
	sideRequests chan struct{}
	// These keep a caller from flooding the log.
	unsafeReplies, badPackets rate.Sometimes

	mutex         sync.Mutex
	subscriptions map[string]*nats.Subscription
	// dropped is how many of the requests that nats.go has dropped are already counted as losses.
	dropped int
	closing bool
	// published is the latest progress that was published to the standbys.
	published   progress
	publishedAt time.Time
}

// New returns a gateway that can send, and does not listen yet.
func New(config Config) *Gateway {
	g := &Gateway{
		Config:        config,
		prefix:        messages.Subjects(config.Broker).Prefix(),
		bounces:       newBounceSubjects(config.Conn),
		backlog:       newBacklog(config.Spool),
		losses:        losses{pending: map[lossKind]*broker.LostPosts{}},
		sideRequests:  make(chan struct{}, messages.MaxSideRequests),
		unsafeReplies: rate.Sometimes{Interval: time.Minute},
		badPackets:    rate.Sometimes{Interval: time.Minute},
		subscriptions: map[string]*nats.Subscription{},
	}
	g.line = newLine(&config)
	g.onLost = g.loseToFullBroker
	return g
}

// Open starts to pass requests to an engine.
func (g *Gateway) Open(to *engine.Engine, streams *relay.Relay) error {
	g.engine = to
	g.relay = streams
	if err := g.Permissions.Err(); err != nil {
		return err
	}
	before, err := g.subscribeAll()
	if err != nil {
		return err
	}
	g.stopWork = background.Spawn(context.Background(), g.feed, g.watch, g.runCourier,
		func(ctx context.Context) { g.reportVacancy(ctx, before) },
		func(ctx context.Context) { background.Every(ctx, reportInterval, g.reportLosses) },
		func(ctx context.Context) { background.Every(ctx, probeInterval, g.renewSubscriptions) })
	return nil
}

// Close stops listening. What has arrived is still stored, since a post may have no sender who
// would send it again.
func (g *Gateway) Close() {
	const patience = 5 * time.Second
	defer g.unsubscribeAll()
	if g.Lookout.Shared {
		defer func() { _ = g.Lookout.Listen() }() // It fails only if the connection is closed.
	}
	if g.stopWork == nil {
		return
	}
	// Requests are answered for as long as the spool takes. These waits fail only if the engine or
	// the connection is gone, and what is then left is counted below.
	_ = g.CatchUp(context.Background())
	g.countDropped()
	g.publishProgress()
	g.drainAll()
	if g.Conn.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = g.flushNATS(ctx)
	}
	_ = g.CatchUp(context.Background())
	g.stopWork()
	g.backlog.spool.Discard()
	if g.progress().Waiting > 0 {
		// Those in the engine's queue are not lost while it runs.
		_ = g.engine.Do(context.Background(), func(*broker.Broker) {})
	}
	g.reportLosses()
	// The next leader or start counts what is left.
	g.publishProgress()
	if left := g.progress().Waiting; left > 0 {
		broker.LostPosts{Reason: string(lostWithLeader), Count: int(left)}.Log(g.Logger)
	}
}

// FlushReplies gives the last replies time to reach the server. Without a connection they are lost anyway.
func (g *Gateway) FlushReplies() {
	if g.Conn.IsConnected() {
		_ = g.Conn.FlushTimeout(time.Second)
	}
}

// Flush returns when NATS has all that was sent, and all that it had routed here is admitted, or
// counted as lost.
func (g *Gateway) Flush(ctx context.Context) error {
	if err := g.flushNATS(ctx); err != nil {
		return err
	}
	if err := g.CatchUp(ctx); err != nil {
		return err
	}
	g.countDropped()
	g.reportLosses()
	return nil
}

func (g *Gateway) flushNATS(ctx context.Context) error {
	admitted := make(chan struct{})
	if err := g.Conn.Flush(); err != nil {
		return err
	}
	if err := g.Conn.Barrier(func() { close(admitted) }); err != nil {
		return err
	}
	select {
	case <-admitted:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
