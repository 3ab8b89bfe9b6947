package client

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// probeInterval is the time between two looks for a broker that is there.
	probeInterval = time.Second
	// outageProbeInterval is the same for one that is away.
	outageProbeInterval = 100 * time.Millisecond
)

// Outage tells, once each, that a broker has gone and that it is back. [Client.WatchBroker] keeps one up
// to date, and so may a caller that sees its own requests fail. It is safe for concurrent use.
type Outage struct {
	// OnBegin gets the first failure. It must be set.
	OnBegin func(cause error)
	// OnEnd gets the time for which the broker was away. It must be set.
	OnEnd func(lasted time.Duration)

	// since is nil while the broker is there.
	since atomic.Pointer[time.Time]
}

// IsUnderWay reports whether the broker is away now.
func (o *Outage) IsUnderWay() bool { return o.since.Load() != nil }

// Begin notes that the broker could not be reached.
func (o *Outage) Begin(cause error) {
	if o.since.CompareAndSwap(nil, new(time.Now())) {
		o.OnBegin(cause)
	}
}

// End notes that the broker has answered.
func (o *Outage) End() {
	if since := o.since.Swap(nil); since != nil {
		o.OnEnd(time.Since(*since))
	}
}

// WatchBroker looks for the client's broker each second, and begins and ends the outage by what it finds.
// Requests wait out an outage in silence, so this is how a program learns of one. It goes on until the
// context ends, the connection is closed or stop is called.
func (c *Client) WatchBroker(ctx context.Context, outage *Outage) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	disconnected := c.link.conn.StatusChanged(nats.RECONNECTING)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer c.link.conn.RemoveStatusListener(disconnected)
		c.link.watchBroker(ctx, outage, disconnected)
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

func (l *link) watchBroker(ctx context.Context, outage *Outage, disconnected <-chan nats.Status) {
	for {
		interval := probeInterval
		if outage.IsUnderWay() {
			interval = outageProbeInterval
		}
		var err error
		select {
		case <-ctx.Done():
		case <-disconnected:
			err = nats.ErrDisconnected
		case <-time.After(interval):
			err = l.probe(ctx)
		}
		switch {
		case ctx.Err() != nil || errors.Is(err, nats.ErrConnectionClosed):
			return
		case err != nil:
			outage.Begin(err)
		default:
			outage.End()
		}
	}
}

// probe returns nil if the broker answers. It is no flight of the link's, which would be given up as soon as
// another broker leads: here any broker's answer will do, even a slow one.
func (l *link) probe(ctx context.Context) error {
	if l.conn.IsReconnecting() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, replyPatience)
	defer cancel()
	l.awaitDenials(ctx)
	_, err := l.conn.RequestWithContext(ctx, l.probeSubject, nil)
	return err
}
