package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
)

// lossCause says why posts without a reply subject were lost.
type lossCause string

const (
	lostToFullSpool  lossCause = "they came faster than they could be stored, and the spool had no room"
	lostToFullBroker lossCause = "the broker was full, and had no room for them even as dead letters"
	lostInSpool      lossCause = "they could not be read from the spool"
	lostUnread       lossCause = "requests came faster than they could be read; the count is of all kinds"
	lostToOutage     lossCause = "the connection to NATS broke while they came; " +
		"how many is unknown, so they count as one"
	lostWithoutLeader lossCause = "they came while no node led"
	lostWithLeader    lossCause = "they were waiting to be stored when their leader ended"
)

const (
	// watchInterval is how often a leader looks for losses, and publishes its progress.
	watchInterval = 20 * time.Millisecond
	// reportInterval keeps a flood of losses from causing a flood of advisories.
	reportInterval = time.Second
)

// losses gathers lost posts between two reports to the broker.
type losses struct {
	mutex   sync.Mutex
	pending map[lossKind]*broker.LostPosts
	// uncounted is how many of them the broker has yet to count. It has counted those that it lost itself.
	uncounted int
}

type lossKind struct {
	service string
	cause   lossCause
}

// add takes a declared service or "", so that the number of kinds is bounded. The detail may be nil.
func (l *losses) add(service string, cause lossCause, count int, detail error) {
	if count <= 0 {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	kind := lossKind{service, cause}
	if l.pending[kind] == nil {
		l.pending[kind] = &broker.LostPosts{Service: service, Reason: string(cause)}
		if detail != nil {
			l.pending[kind].Reason = fmt.Sprintf("%s: %v", cause, detail)
		}
	}
	l.pending[kind].Count += count
	if cause != lostToFullBroker {
		l.uncounted += count
	}
}

func (l *losses) take() (all []broker.LostPosts, uncounted int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, lost := range l.pending {
		all = append(all, *lost)
	}
	clear(l.pending)
	uncounted = l.uncounted
	l.uncounted = 0
	return all, uncounted
}

// nameIfDeclared returns the name of a service that is in the catalog, and otherwise nothing.
func (g *Gateway) nameIfDeclared(service string) string {
	if g.engine.Catalog().HasService(service) {
		return service
	}
	return ""
}

func (g *Gateway) loseToFullBroker(service string) {
	g.losses.add(g.nameIfDeclared(service), lostToFullBroker, 1, nil)
}

// reportLosses has the broker count and announce what has been lost. If the broker has stopped, it logs the losses.
func (g *Gateway) reportLosses() {
	all, uncounted := g.losses.take()
	if len(all) == 0 {
		return
	}
	err := g.engine.Do(context.Background(), func(core *broker.Broker) {
		core.CountLost(uncounted)
		for _, lost := range all {
			core.AnnounceLost(lost)
		}
	})
	if err != nil {
		for _, lost := range all {
			lost.Log(g.Logger)
		}
	}
}

// watch looks for posts that were lost before they reached the gateway, in NATS or in nats.go.
func (g *Gateway) watch(ctx context.Context) {
	var lastPost time.Time
	var posts int64
	reconnects := g.Conn.Stats().Reconnects
	background.Every(ctx, watchInterval, func() {
		if heard := g.unanswered.heard.Load(); heard != posts {
			posts = heard
			lastPost = time.Now()
		}
		// NATS cuts off a subscriber that is too slow, and drops what it held for it.
		latest := g.Conn.Stats().Reconnects
		if (latest != reconnects || !g.Conn.IsConnected()) && time.Since(lastPost) < time.Second {
			g.losses.add("", lostToOutage, 1, nil)
			lastPost = time.Time{}
		}
		reconnects = latest
		g.countDropped()
		g.publishProgress()
	})
}

func (g *Gateway) countDropped() {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if dropped, err := g.subscriptions[g.requests()].Dropped(); err == nil {
		g.losses.add("", lostUnread, dropped-g.dropped, nil)
		g.dropped = dropped
	}
}
