package persistence_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A second writer reads what the first has stored, and fences it.
func Example() {
	ctx := context.Background()
	path := must(os.MkdirTemp("", "parley-"))
	quiet := slog.New(slog.DiscardHandler)
	defer func() { _ = os.RemoveAll(path) }()
	dir := must(embedded.Lock(path))
	defer func() { _ = dir.Unlock() }()
	server := must(embedded.StartJournal(dir, quiet))
	defer server.Stop()
	journal := must(persistence.Open(ctx, persistence.Config{
		JetStream: must(server.JetStream()),
		Broker:    "main",
		MarkFile:  dir.Path("mark"),
		Logger:    quiet,
	}))
	show := func(record persistence.Record) error {
		fmt.Printf("epoch %d: %q\n", record.Epoch, record.Entries)
		return nil
	}

	first := must(journal.Lead(ctx, persistence.Cursor{}, show))
	defer func() { _ = first.Close() }()
	fmt.Println(first.Append(ctx, [][]byte{[]byte("a"), []byte("b")}))

	second := must(journal.Lead(ctx, persistence.Cursor{}, show))
	defer func() { _ = second.Close() }()
	fmt.Println(errors.Is(first.Append(ctx, [][]byte{[]byte("c")}), persistence.ErrFenced))
	// Output:
	// <nil>
	// epoch 1: []
	// epoch 1: ["a" "b"]
	// true
}
