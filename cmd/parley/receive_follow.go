package main

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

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
		} else if err == nil {
			if absence := c.findAbsent(ctx, g, service); isAway(absence) {
				note("parley: %s", oneLine(absence))
			}
		}
		switch away := isAway(err); {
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
