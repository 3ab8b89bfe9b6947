package worker

import (
	"context"
	"log/slog"
	"time"

	"github.com/parley/parley/messages/client"
)

// logOutages tells, once each, that the broker has gone and that it is back.
func logOutages(ctx context.Context, c *client.Client, logger *slog.Logger) (stop func()) {
	return c.WatchBroker(ctx, &client.Outage{
		OnBegin: func(cause error) { logger.Warn("the broker is away; waiting for it", "error", cause) },
		OnEnd: func(lasted time.Duration) {
			logger.Info("the broker is back", "after", lasted.Round(time.Millisecond))
		},
	})
}
