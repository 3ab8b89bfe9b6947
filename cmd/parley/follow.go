package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// followPause is the time between two tries to reach a broker that is away.
const followPause = 250 * time.Millisecond

// outage tells, once each, that the broker has gone and that it is back.
type outage struct {
	broker string
	away   atomic.Bool
	// stopWaiting ends the receive under way, which a restarted broker would not know.
	stopWaiting atomic.Pointer[context.CancelFunc]
}

func (o *outage) begin() {
	if !o.away.Swap(true) {
		note("parley: broker %q is away; waiting for it to come back", o.broker)
	}
	if stop := o.stopWaiting.Load(); stop != nil {
		(*stop)()
	}
}

func (o *outage) end() {
	if o.away.Swap(false) {
		note("parley: broker %q is back", o.broker)
	}
}

// waitOut asks until the broker answers again. It returns false on a failure that is not its absence.
func (o *outage) waitOut(ctx context.Context, failure error, ask func() error) bool {
	for ; failure != nil; failure = ask() {
		if away := errors.Is(failure, client.ErrNoBroker) || errors.Is(failure, context.DeadlineExceeded); !away || ctx.Err() != nil {
			return false
		}
		o.begin()
		time.Sleep(followPause)
	}
	o.end()
	return true
}

// follow receives until it is interrupted, and outlasts a broker that has answered once.
func (c *receiveCommand) follow(ctx context.Context, g *globals) error {
	outage := &outage{broker: g.Broker}
	g.outlastsOutages = true
	conn, err := g.connect(nats.NoCallbacksAfterClientClose(), nats.DisconnectErrHandler(func(*nats.Conn, error) { outage.begin() }))
	if err != nil {
		return err
	}
	defer conn.Close()
	service := client.New(conn, string(c.Service), g.clientOptions()...)
	defer service.Close()
	for first := true; ctx.Err() == nil; first = false {
		wait := messages.MaxWait
		if first || outage.away.Load() {
			wait = 0 // Its answer shows at once that the broker is there.
		}
		waiting, stop := context.WithCancel(ctx)
		outage.stopWaiting.Store(&stop)
		delivery, err := c.next(waiting, g, service, wait)
		stop()
		if err == nil {
			outage.end()
		}
		if delivery != nil {
			err = c.take(ctx, g, service, delivery)
		}
		switch away := errors.Is(err, errNoBroker) || errors.Is(err, messages.Timeout); {
		case err == nil, errors.Is(err, errInterrupted):
		case errors.Is(err, errNotConsumed) && (away || errors.Is(err, messages.LockLost)):
			note("parley: %s", err)
		case delivery == nil && !first && away:
			outage.begin()
			time.Sleep(followPause)
		default:
			return err
		}
	}
	return nil
}
