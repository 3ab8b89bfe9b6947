package gateway

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

// unreadLimits bound the requests that nats.go holds for the gateway. It drops what is beyond them.
func (g *Gateway) unreadLimits() (count, bytes int) {
	// A request takes about this much besides its payload.
	const overheadBytes = 256
	bytes = max(cmp.Or(g.UnreadBytes, messages.MaxAdmittedBytes), 2*g.Limits().PayloadBytes)
	return bytes / overheadBytes, bytes
}

// requests is the subject of the one subscription that takes every verb, so that a caller's requests
// keep their order. It is in no queue group, so that a frozen former leader swallows nothing.
func (g *Gateway) requests() string { return g.prefix + ">" }

// subscribeAll takes over from the lookout, and returns what that has seen.
func (g *Gateway) subscribeAll() (seen vacancy, err error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	before := g.Conn.LastError()
	err = checkAllowed(g.Conn, g.requests(), func() (err error) {
		seen = g.Lookout.handOver(func() { err = g.subscribe(g.requests(), g.admit) })
		return err
	})
	if last := g.Conn.LastError(); errors.Is(last, nats.ErrMaxSubscriptionsExceeded) && !errors.Is(last, before) {
		err = last
	}
	if err != nil {
		return seen, fmt.Errorf("the broker must be allowed to subscribe to %s: %w", g.requests(), err)
	}
	handlers := g.discovery()
	handlers[g.bounces.wildcard()] = g.handleBounce
	for subject, handler := range handlers {
		if err := g.subscribe(subject, handler); err != nil {
			return seen, fmt.Errorf("subscribe to %s: %w", subject, err)
		}
	}
	return seen, g.Conn.Flush()
}

func (g *Gateway) subscribe(subject string, handler nats.MsgHandler) error {
	g.Permissions.follow(subject)
	subscription, err := g.Conn.Subscribe(subject, handler)
	if err != nil {
		return err
	}
	g.subscriptions[subject] = subscription
	if subject == g.requests() {
		g.unread.Store(subscription)
	}
	return subscription.SetPendingLimits(g.unreadLimits())
}

// Behind reports whether the unread requests exceed an eighth of the limit at which nats.go drops them.
func (g *Gateway) Behind() bool {
	count, size, _ := g.unread.Load().Pending() // Without a subscription, nothing is unread.
	mostCount, mostSize := g.unreadLimits()
	return count > mostCount/8 || size > mostSize/8
}

// renewSubscriptions subscribes again where the server has ended a subscription, as it does when its
// permissions are reloaded. nats.go does not notice that.
func (g *Gateway) renewSubscriptions() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	handlers := map[string]nats.MsgHandler{g.requests(): g.admit, g.bounces.wildcard(): g.handleBounce}
	for subject, handler := range handlers {
		ended := g.subscriptions[subject]
		if !g.Permissions.mayRenew(subject) || g.closing {
			continue
		}
		// Only one goroutine at a time may admit, so the old one must be done.
		if pending, _, _ := ended.Pending(); pending > 0 {
			continue
		}
		// These fail only if the connection is closed.
		_ = ended.Unsubscribe()
		_ = g.subscribe(subject, handler)
		if subject == g.requests() {
			g.dropped = 0
		}
	}
}

// drainAll ends the subscriptions, but lets through what NATS has already sent.
func (g *Gateway) drainAll() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.closing = true
	for _, subscription := range g.subscriptions {
		_ = subscription.Drain() // It fails only if the connection is gone, which has the same effect.
	}
}

func (g *Gateway) unsubscribeAll() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for subject, subscription := range g.subscriptions {
		_ = subscription.Unsubscribe() // One that has been drained is gone already.
		g.Permissions.forget(subject)
	}
}
