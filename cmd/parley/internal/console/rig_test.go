package console_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/replay"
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

// rig is a broker with its console.
type rig struct {
	*testing.T
	url          string
	broker       *actors.Broker
	conn         *nats.Conn
	admin        *client.Admin
	shop, orders *client.Client
	traffic      *traffic
	// room is that of the next console to be served.
	room replay.Room
	// calm is a position at which nothing had failed, and the key had a value that became secret later.
	calm uint64
}

// traffic stands between the browser and the console.
type traffic struct {
	// hang, while it is locked, keeps every request waiting, as a stopped process does.
	hang sync.RWMutex
	// stall does that only to the question about services, and stalled counts those that it has kept waiting.
	stall   sync.RWMutex
	stalled atomic.Int32
}

func (t *traffic) pass(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.hang.RLock()
		t.hang.RUnlock() //nolint:staticcheck // It only waits.
		if r.URL.Path == "/api/services" {
			if !t.stall.TryRLock() {
				t.stalled.Add(1)
				t.stall.RLock()
			}
			t.stall.RUnlock()
		}
		next.ServeHTTP(w, r)
	})
}

// hold locks a part of the traffic, until its release or the end of the test.
func (r *rig) hold(part *sync.RWMutex) (release func()) {
	part.Lock()
	release = sync.OnceFunc(part.Unlock)
	r.Cleanup(release)
	return release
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

// emptyRig has the services shop and orders, of which the second parks a group at its first failure.
func emptyRig(t *testing.T) *rig {
	r := rigOn(t, startBroker(t, actors.Config{}))
	r.apply(`{"services":{"shop":{},"orders":{"max_attempts":1}}}`)
	return r
}

func startBroker(t *testing.T, config actors.Config) *actors.Broker {
	config.DataDir = t.TempDir()
	config.Logger = slog.New(slog.DiscardHandler)
	if config.NATS == nil {
		config.Listen = "127.0.0.1:0"
	}
	broker := must(actors.Start(t.Context(), config))
	t.Cleanup(func() {
		if err := broker.Stop(); err != nil {
			t.Error(err)
		}
	})
	return broker
}

func rigOn(t *testing.T, broker *actors.Broker) *rig {
	conn := must(broker.Connect())
	t.Cleanup(conn.Close)
	r := &rig{T: t, broker: broker, conn: conn, admin: client.NewAdmin(conn), traffic: &traffic{}}
	r.shop = client.New(conn, "shop")
	r.orders = client.New(conn, "orders")
	r.serve(client.NewAdmin(conn, client.WithOneBroker(), client.WithoutWaiting()))
	return r
}

// serve starts a console. Without an admin, it is that of stored data.
func (r *rig) serve(admin *client.Admin) {
	hosts := []string{"parley.example", "", "proxy.example:8443"}
	config := console.Config{Broker: "main", Admin: admin, Journal: r.broker.Journal, Hosts: hosts, Room: r.room}
	server := httptest.NewServer(r.traffic.pass(console.New(r.Context(), config)))
	r.Cleanup(server.Close)
	r.url = server.URL
}

func (r *rig) apply(catalog string) {
	var request messages.Apply
	r.check(messages.Decode([]byte(catalog), &request))
	must(r.admin.Apply(r.Context(), request))
}

// commit takes operations in JSON, with commas between them.
func (r *rig) commit(caller, ops string) {
	var request messages.Commit
	r.check(messages.Decode([]byte(`{"ops":[`+ops+`]}`), &request))
	must(client.New(r.conn, caller).Commit(r.Context(), request))
}

// repeat formats each number below count, and puts commas between.
func repeat(count int, format string) string {
	var parts []string
	for i := range count {
		parts = append(parts, fmt.Sprintf(format, i))
	}
	return strings.Join(parts, ",")
}

// fail posts to count new groups, whose names are prefix and a number, and fails each once.
func (r *rig) fail(service, prefix string, count int, reason string) {
	r.commit("shop", repeat(count, `{"op":"post","to":"`+service+`","to_group":"`+prefix+`%[1]d","body":{"n":%[1]d}}`))
	worker := client.New(r.conn, service)
	var failing errgroup.Group
	failing.SetLimit(32)
	for i := range count {
		failing.Go(func() error {
			delivery := must(worker.Receive(r.Context(), messages.Receive{Group: fmt.Sprint(prefix, i)}))[0]
			return worker.Rollback(r.Context(), messages.Rollback{Tx: delivery.Tx, Reason: reason})
		})
	}
	r.check(failing.Wait())
}

// kill makes dead letters of orders, as fail parks groups.
func (r *rig) kill(prefix string, count int, reason string) {
	r.fail("orders", prefix, count, reason)
	must(r.admin.Skip(r.Context(), messages.Skip{GroupFilter: messages.GroupFilter{Service: "orders", Prefix: prefix}}))
}

// turn consumes the next message of a service, and commits operations in JSON, in which HANDLE is that message's.
func (r *rig) turn(service, ops string) messages.Message {
	worker := client.New(r.conn, service)
	delivery := must(worker.Receive(r.Context(), messages.Receive{}))[0]
	request := messages.Commit{Tx: delivery.Tx}
	ops = strings.ReplaceAll(ops, "HANDLE", delivery.Messages[0].Handle)
	r.check(messages.Decode([]byte("["+ops+"]"), &request.Ops))
	must(worker.Commit(r.Context(), request))
	return delivery.Messages[0]
}

func (r *rig) position() uint64 {
	return must(r.admin.Status(r.Context(), messages.StatusQuery{})).Position
}

// newRig has keys and three groups of orders: oddGroup and zebra are parked, and apple is ready.
func newRig(t *testing.T) *rig {
	ctx := t.Context()
	r := emptyRig(t)
	token := client.Key[string]{Name: "token", TTL: time.Hour, Global: true}
	r.check(token.AddOrUpdate(ctx, r.shop, secret+"-early"))
	r.order(ctx, oddGroup)
	r.order(ctx, "zebra")
	r.calm = r.position()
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
		content := client.Type[order]("order").New(order{1<<53 + 1, markup + "\u202e"})
		ops.Begin("orders", client.ToGroup(group)).Send(content)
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
