package launch

import (
	"context"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
)

// Serve runs several services in one process. They could as well have one each, or many.
func Serve(ctx context.Context, conn *nats.Conn, handlers map[string]worker.Handler) error {
	services, ctx := errgroup.WithContext(ctx)
	for name, handler := range handlers {
		services.Go(func() error {
			c := client.New(conn, name)
			defer c.Close()
			return worker.Serve(ctx, c, handler)
		})
	}
	return services.Wait()
}
