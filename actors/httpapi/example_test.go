package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/httpapi"
)

// A program that embeds a broker serves the HTTP API beside it.
func Example() {
	dir := must(os.MkdirTemp("", "parley-"))
	defer func() { _ = os.RemoveAll(dir) }()
	broker := must(actors.Start(context.Background(), actors.Config{
		DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	}))
	defer func() { _ = broker.Stop() }()

	api := must(httpapi.New(httpapi.Config{Connect: broker.ConnectGuest}))
	defer api.Stop()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = api.Serve(listener) }()

	response, err := http.Post("http://"+listener.Addr().String()+"/v1/api/state/shop", "application/json",
		strings.NewReader(`{"command":"TryGetValue","key":"k"}`))
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = response.Body.Close() }()
	fmt.Println(response.Status, strings.Contains(string(must(io.ReadAll(response.Body))), `"reason":"absent"`))
	// Output: 200 OK true
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
