package shop

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/scenarios/examples/internal/launch"
)

// Serve runs the three services.
func Serve(ctx context.Context, conn *nats.Conn, orders worker.Handler) error {
	return launch.Serve(ctx, conn, map[string]worker.Handler{"orders": orders, "stock": Stock(), "payment": Payment()})
}
