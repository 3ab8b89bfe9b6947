package faults

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// patience is how long a test goes without progress before it fails.
const patience = time.Minute

func TestMain(m *testing.M) { process.Main(m) }

func connect(t *testing.T, server *process.Server) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(server.URL(), nats.Timeout(patience),
		nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func serve(t *testing.T, catalog messages.Catalog) *process.Server {
	t.Helper()
	server := process.Serve(t)
	conn := connect(t, server)
	defer conn.Close()
	_, err := client.NewAdmin(conn).Apply(patient(t), messages.Apply{Catalog: catalog})
	must(t, err)
	return server
}

func totals(t *testing.T, conn *nats.Conn) messages.Totals {
	t.Helper()
	status, err := client.NewAdmin(conn).Status(patient(t), messages.StatusQuery{})
	must(t, err)
	return status.Totals
}

func patient(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
