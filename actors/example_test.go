package actors_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages/client"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A broker inside a program. What it has acknowledged is there at the next start.
func ExampleStart() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "parley-"))
	defer func() { _ = os.RemoveAll(dir) }()
	runs := client.Key[int]{Name: "runs", TTL: time.Hour}

	config := actors.Config{DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	for range 2 {
		broker := must(actors.Start(ctx, config))
		// Other programs connect to broker.URL().
		app := client.New(must(broker.Connect()), "app")
		fmt.Println(must(runs.Increment(ctx, app, 1)), broker.Stop())
	}
	// Output:
	// 1 <nil>
	// 2 <nil>
}
