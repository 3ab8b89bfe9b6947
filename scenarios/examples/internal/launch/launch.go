// Package launch is the main function of the Go examples.
package launch

import (
	"cmp"
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"
)

// Main connects to NATS_URL, and calls serve with a context that SIGINT and SIGTERM end.
func Main(serve func(context.Context, *nats.Conn) error) {
	conn, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL), nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, conn)
	stop()
	conn.Close()
	if err != nil {
		log.Fatal(err)
	}
}
