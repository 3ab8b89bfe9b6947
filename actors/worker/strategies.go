package worker

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Serve runs a handler for the client's service until the context ends. It keeps one receive
// waiting at the broker, and rides out restarts of the broker and of NATS for as long as the
// connection goes on reconnecting. It logs each outage, and its end.
//
// It works at whichever brokers the catalog puts the service on, and follows a change. [MaxReaders] holds for
// them all together, and one that is away holds up no other.
//
// When the context ends it takes no more work, lets running turns finish (see [StopTimeout]), and
// returns nil once every handler has returned. It stops in the same way, with an error, on what
// waiting cannot mend: an unknown service, a missing permission or a closed connection.
func Serve(ctx context.Context, c *client.Client, handler Handler, options ...Option) error {
	_, err := run(ctx, c, handler, options, func(all *loops) error { return all.together((*loop).serve) })
	return err
}

// Drain runs a handler until no group of the service is ready and no turn is running, and returns
// how many deliveries it took. It does not wait for timers, retry delays, limits, or groups that another
// process holds or that it has left to one. If the context ends first, it stops as [Serve] does, and
// returns the cause.
func Drain(ctx context.Context, c *client.Client, handler Handler, options ...Option) (deliveries int, err error) {
	return run(ctx, c, handler, options, func(all *loops) error {
		for _, l := range all.each {
			l.declines.draining = true
		}
		if err := all.drain(); err != nil {
			return err
		}
		return context.Cause(ctx)
	})
}

// ServeOnActivation is [Serve] with no receive waiting. It drains the service at the start, and
// then each time the broker announces on the activation subject that work waits for a reader. As
// the broker does that only while no receive waits, it also serves as the overflow of a [Serve].
func ServeOnActivation(ctx context.Context, c *client.Client, handler Handler, options ...Option) error {
	_, err := run(ctx, c, handler, options, func(all *loops) error { return all.together((*loop).serveOnActivation) })
	return err
}

func (l *loop) serveOnActivation() error {
	c := l.client
	activated := make(chan struct{}, 1)
	closed := c.Conn().StatusChanged(nats.CLOSED)
	defer c.Conn().RemoveStatusListener(closed)
	subject := c.Subjects().Activation(c.Name())
	subscription, err := c.Conn().Subscribe(subject, func(*nats.Msg) { background.Signal(activated) })
	if err != nil {
		return fmt.Errorf("subscribe to activations: %w", err)
	}
	defer func() { _ = subscription.Unsubscribe() }() // It fails only if it is gone already.
	for l.stopping.Err() == nil {
		if err := l.drain(); err != nil {
			return err
		}
		// The drain's round trip has brought any word of a missing permission.
		err := c.Conn().LastError()
		if errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), strconv.Quote(subject)) {
			return messages.Forbidden.Errorf("this NATS user may not hear activations: %v", err)
		}
		select {
		case <-activated:
		case <-closed:
			return client.ErrClosed
		case <-l.stopping.Done():
		}
	}
	return nil
}
