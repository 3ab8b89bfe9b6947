package console_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/cmd/parley/internal/console"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	markup    = `<img src=x onerror=alert(1)>&amp;`
	oddGroup  = `a&b=<i>#?%`
	bigNumber = "9007199254740993"
	secret    = "hunter2"
)

// rig is a broker with its console. The groups oddGroup and zebra of orders are parked, and apple is ready.
type rig struct {
	*testing.T
	url          string
	admin        *client.Admin
	shop, orders *client.Client
	// calm is a position at which nothing had failed, and the key had a value that became secret later.
	calm uint64
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	ctx := t.Context()
	broker := must(actors.Start(ctx, actors.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}))
	conn := must(broker.Connect())
	r := &rig{T: t, admin: client.NewAdmin(conn), shop: client.New(conn, "shop"), orders: client.New(conn, "orders")}
	t.Cleanup(func() { r.check(broker.Stop()) })
	server := httptest.NewServer(console.New(ctx, console.Config{Broker: "main", Admin: r.admin, Journal: broker.Journal, Hosts: []string{"parley.example", ""}}))
	t.Cleanup(server.Close)
	r.url = server.URL

	must(r.admin.Apply(ctx, messages.Apply{Catalog: messages.Catalog{Services: map[string]messages.Service{"shop": {}, "orders": {MaxAttempts: new(1)}}}}))
	token := client.Key[string]{Name: "token", TTL: time.Hour, Global: true}
	r.check(token.AddOrUpdate(ctx, r.shop, secret+"-early"))
	r.order(ctx, oddGroup)
	r.order(ctx, "zebra")
	r.calm = must(r.admin.Status(ctx, messages.StatusQuery{})).Position
	token.Secret = true
	r.check(token.AddOrUpdate(ctx, r.shop, secret))
	must(client.Key[int64]{Name: "count", TTL: time.Hour, Global: true}.Increment(ctx, r.shop, 1<<53+1))
	for range 2 {
		delivery := must(r.orders.Receive(ctx, messages.Receive{}))[0]
		r.check(r.orders.Rollback(ctx, messages.Rollback{Tx: delivery.Tx, Reason: markup + "\n  at line 7"}))
	}
	r.order(ctx, "apple")
	return r
}

func (r *rig) order(ctx context.Context, group string) {
	type order struct {
		ID   int64  `json:"id"`
		Note string `json:"note"`
	}
	must(r.shop.Do(ctx, func(ops *client.Ops) {
		ops.Begin("orders", client.ToGroup(group)).Send(client.Type[order]("order").New(order{1<<53 + 1, markup + "\u202e"}))
	}))
}

func (r *rig) status() messages.ServiceStatus {
	return must(r.admin.Status(r.Context(), messages.StatusQuery{Service: "orders"})).Services[0]
}

// request posts if it has a body. Headers are names and values in turn.
func (r *rig) request(path, body string, headers ...string) (status int, reply string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request := must(http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	r.check(err)
	defer func() { r.check(response.Body.Close()) }()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}
