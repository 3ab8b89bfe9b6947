package faults

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// A reload tells clients nothing, and NATS closes the connection of the first that sends too much.
func TestABrokerThatNATSCutsOffForGoodExitsAndCountsNoAttempt(t *testing.T) {
	t.Parallel()
	const lowered, groups = 64 << 10, 8
	options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true}
	outside, err := server.NewServer(options.Clone())
	must(t, err)
	outside.Start()
	t.Cleanup(outside.Shutdown)
	if !outside.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	broker := process.Serve(t, "--listen=", "--nats", outside.ClientURL())
	broker.Apply(`{"services":{"orders":{}}}`)
	conn, err := nats.Connect(outside.ClientURL(), nats.Timeout(patience))
	must(t, err)
	defer conn.Close()
	orders := client.New(conn, "orders")
	for range groups {
		_, err := orders.Do(patient(t), func(ops *client.Ops) {
			ops.Post("orders", client.Text("", strings.Repeat("x", lowered/5)))
		})
		must(t, err)
	}

	options.MaxPayload = lowered
	must(t, outside.ReloadOptions(options))
	receive := orders.Subjects().API(messages.VerbReceive, "orders")
	must(t, conn.PublishRequest(receive, conn.NewInbox(), []byte(`{"groups":100}`)))
	if code := broker.Wait(); code != 1 || !strings.Contains(broker.Log(), "Maximum Payload") {
		t.Fatalf("the broker exited with %d; want 1, and the cause", code)
	}

	broker.Start()
	deliveries, err := orders.Receive(patient(t), messages.Receive{Groups: groups})
	must(t, err)
	if len(deliveries) == 0 || deliveries[0].Messages[0].Attempt != 1 {
		t.Errorf("got %d deliveries; want some, at their first attempt", len(deliveries))
	}
}
