// Package gateway joins a broker to NATS: requests in, in the order of their arrival, and replies
// out. Decoding, validation and encoding happen here, beside the broker rather than in it.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/parley/parley/actors/internal/engine"
	"github.com/parley/parley/actors/internal/relay"
	"github.com/parley/parley/messages"
)

// Config holds the parts of a gateway.
type Config struct {
	Conn   *nats.Conn
	Broker string
	Limits messages.Limits
	Logger *slog.Logger
	Stats  *Stats
	// Side has the admin verbs that run beside the broker.
	Side map[messages.Verb]SideVerb
}

// Gateway is the broker's end of the clients' NATS.
type Gateway struct {
	Config
	prefix        string
	gone          goneSubjects
	engine        *engine.Engine
	relay         *relay.Relay
	subscriptions []*nats.Subscription
	// aside holds a place for each request that runs beside the broker.
	aside chan struct{}
	// unsafeReplies keeps a caller from flooding the log.
	unsafeReplies rate.Sometimes
}

// New returns a gateway that can send, and does not listen yet.
func New(config Config) *Gateway {
	return &Gateway{
		unsafeReplies: rate.Sometimes{Interval: time.Minute},
		Config:        config, prefix: messages.Subjects(config.Broker).Prefix(), gone: newGoneSubjects(config.Conn), aside: make(chan struct{}, messages.MaxSideRequests),
	}
}

// Open starts to pass requests to an engine.
func (g *Gateway) Open(to *engine.Engine, streams *relay.Relay) error {
	g.engine, g.relay = to, streams
	handlers := g.discovery()
	// One subscription takes every verb, so that a caller's requests keep their order. It is in no
	// queue group, so that a frozen former leader swallows nothing.
	handlers[g.prefix+">"], handlers[g.gone.wildcard()] = g.admit, g.noticeGone
	for subject, handler := range handlers {
		subscription, err := g.Conn.Subscribe(subject, handler)
		if err == nil {
			g.subscriptions = append(g.subscriptions, subscription)
			err = subscription.SetPendingLimits(-1, messages.MaxAdmittedBytes)
		}
		if err != nil {
			return fmt.Errorf("subscribe to %s: %w", subject, err)
		}
	}
	if err := g.Conn.Flush(); err != nil {
		return fmt.Errorf("subscribe to %s>: %w", g.prefix, err)
	}
	if err := g.Conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), g.prefix) {
		return fmt.Errorf("the broker's NATS user must be allowed %s>: %w", g.prefix, err)
	}
	return nil
}

// Close stops listening. What has arrived is still admitted, since a post may have no sender who
// would send it again.
func (g *Gateway) Close() {
	const patience = 5 * time.Second
	for _, subscription := range g.subscriptions {
		// These fail only if the connection is gone, which has the same effect.
		_ = subscription.Drain()
		defer func() { _ = subscription.Unsubscribe() }()
	}
	if g.Conn.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = g.Flush(ctx)
	}
}

// FlushReplies gives the last replies time to reach the server. Without one they are lost anyway.
func (g *Gateway) FlushReplies() {
	if g.Conn.IsConnected() {
		_ = g.Conn.FlushTimeout(time.Second)
	}
}

// Flush returns when NATS has all that was sent, and all that it had routed here is admitted.
func (g *Gateway) Flush(ctx context.Context) error {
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
