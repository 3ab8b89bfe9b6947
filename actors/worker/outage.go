package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	// probeInterval is the time between two looks for the broker, and awayInterval that in an outage.
	probeInterval, awayInterval = time.Second, 100 * time.Millisecond
	// probePatience is long, so that a busy broker does not count as away.
	probePatience = 5 * time.Second
)

// logOutages tells, once each, that the broker has gone and that it is back. It has to look for
// itself, since the client's requests wait out an outage in silence.
func logOutages(ctx context.Context, c *client.Client, logger *slog.Logger) (stop func()) {
	disconnected := c.Conn().StatusChanged(nats.RECONNECTING)
	return background.Spawn(ctx, func(ctx context.Context) {
		defer c.Conn().RemoveStatusListener(disconnected)
		watchBroker(ctx, c, logger, disconnected)
	})
}

func watchBroker(ctx context.Context, c *client.Client, logger *slog.Logger, disconnected <-chan nats.Status) {
	var since time.Time
	for interval := probeInterval; ; {
		var err error
		select {
		case <-ctx.Done():
		case <-disconnected:
			err = nats.ErrDisconnected
		case <-time.After(interval):
			err = probe(ctx, c)
		}
		switch {
		case ctx.Err() != nil || errors.Is(err, nats.ErrConnectionClosed):
			return
		case err != nil && since.IsZero():
			since = time.Now()
			interval = awayInterval
			logger.Warn("the broker is away; waiting for it", "error", err)
		case err == nil && !since.IsZero():
			logger.Info("the broker is back", "after", time.Since(since).Round(time.Millisecond))
			since = time.Time{}
			interval = probeInterval
		}
	}
}

// probe sends an empty batch, which changes nothing and needs only a worker's permissions.
func probe(ctx context.Context, c *client.Client) error {
	conn := c.Conn()
	if conn.IsReconnecting() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	_, err := conn.RequestWithContext(ctx, c.Subjects().API(messages.VerbBatch, c.Name()), nil)
	return err
}
