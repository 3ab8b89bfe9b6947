package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// Back up a running broker, check the file, and make a data directory from it.
func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "parley-"))
	defer func() { _ = os.RemoveAll(dir) }()
	broker := parleytest.Open(parleytest.Services("mail"))
	defer broker.Close()
	broker.Post("mail", client.Text("welcome", "hello"))

	file := filepath.Join(dir, "monday.parley")
	must(store.Connect(broker.Admin(), messages.DefaultBroker).Backup(ctx, file, true))

	backup := must(store.Open(ctx, file))
	defer func() { _ = backup.Close() }()
	findings := must(backup.Verify(ctx))
	fmt.Println("position", findings.Position, "problems", len(findings.Problems))
	fmt.Println("restored", must(backup.Restore(ctx, filepath.Join(dir, "data"))).Broker)
	// Output:
	// position 2 problems 0
	// restored main
}
