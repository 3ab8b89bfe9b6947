package durable

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/internal/orders"
	"github.com/parley/parley/scenarios/internal/process"
)

// These tell a worker its version of the function, its broker and its gateway.
const (
	versionVariable = "ORDERS_VERSION"
	brokerVariable  = "ORDERS_BROKER"
	gatewayVariable = "ORDERS_GATEWAY"
)

// serveOrders is a worker's process. It ends with its standard input, so that it cannot outlive the test.
func serveOrders(version string) error {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = os.Stdin.Read(make([]byte, 1))
	}()
	conn, err := nats.Connect(os.Getenv(brokerVariable), nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0))
	if err != nil {
		return err
	}
	// Signals are posted with their starts, so they win even against so short a deadline.
	handler := telling(function(version, overHTTP(os.Getenv(gatewayVariable)), time.Second))
	return worker.Serve(ctx, client.New(conn, "orders"), handler,
		worker.LockFor(2*time.Second), worker.WithLogger(slog.New(slog.DiscardHandler)))
}

// startWorker returns the function that kills it.
func startWorker(t *testing.T, version, broker, gateway string) (kill func()) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	command := exec.CommandContext(t.Context(), self)
	command.Env = append(os.Environ(),
		versionVariable+"="+version, brokerVariable+"="+broker, gatewayVariable+"="+gateway)
	command.Stderr = os.Stderr
	_, err = command.StdinPipe()
	must(t, err)
	must(t, command.Start())
	kill = func() {
		// Both fail if it has been killed before.
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	t.Cleanup(kill)
	return kill
}

func TestOrdersUnderKills(t *testing.T) {
	t.Parallel()
	killOrders(t, size(350, 10_000), size(6, 60), "1", "1")
}

func TestTwoVersionsUnderKills(t *testing.T) {
	t.Parallel()
	killOrders(t, size(140, 3500), size(3, 21), "1", "2")
}

// killOrders starts a batch of orders before each kill, and aims that at a random one of the requests that follow.
// A third of the kills hit the broker.
func killOrders(t *testing.T, count, kills int, versions ...string) {
	server := process.Serve(t)
	admin := server.Apply(`{"services":{"orders":{"indexes":{"status":"/status"}}}}`)
	conn := server.Connect()
	shop := client.New(conn, "shop")

	var untilKill atomic.Int64
	killNow := make(chan struct{}, 1)
	g := newGateway()
	g.losesOneIn = 50
	g.heard = func() {
		if untilKill.Add(-1) == 0 {
			killNow <- struct{}{}
		}
	}
	web := httptest.NewServer(g)
	t.Cleanup(web.Close)
	var workers []func()
	for _, version := range versions {
		workers = append(workers, startWorker(t, version, server.URL(), web.URL))
	}

	random := rand.New(rand.NewPCG(*seed, 1))
	for kill := range kills {
		from, before := count*kill/kills, count*(kill+1)/kills
		// Every order makes a request, and most make several.
		untilKill.Store(1 + random.Int64N(int64(before-from)*3/2))
		_, err := shop.Do(t.Context(), func(ops *client.Ops) {
			for number := from; number < before; number++ {
				name, f := orderAt(number)
				ops.Post("orders", orders.Service.StartMessage(f.order), client.ToGroup(name))
				ops.Post("orders", orders.Service.StartMessage(tea), client.ToGroup(name))
			}
			signalOrders(ops, from, before)
		})
		must(t, err)
		<-killNow
		if kill%3 == 1 {
			server.Kill()
			server.Start()
		} else {
			victim := random.IntN(len(workers))
			workers[victim]()
			workers[victim] = startWorker(t, versions[victim], server.URL(), web.URL)
		}
	}

	reader := client.NewReader(conn, "orders")
	awaitEnds(t, admin, reader)
	// What is audited must come from the disk.
	server.Kill()
	server.Start()
	repeats := 0
	for number := range count {
		repeats += audit(t, reader, g, number)
	}
	t.Logf("seed %d: %d orders, %d kills; %d executions were lost with their turn, and repeated under their key",
		*seed, count, kills, repeats)
}

// awaitEnds returns when no message waits and no run is open.
func awaitEnds(t *testing.T, admin *client.Admin, reader *client.Reader) {
	t.Helper()
	for range time.Tick(100 * time.Millisecond) {
		status, err := admin.Status(t.Context(), messages.StatusQuery{Service: "orders"})
		must(t, err)
		service := status.Services[0]
		if service.Parked+service.DeadLetters > 0 {
			query := messages.GroupsQuery{Service: "orders", Status: messages.GroupParked}
			parked, err := admin.Groups(t.Context(), query)
			t.Fatalf("the service has %+v: %+v, %v", service, parked, err)
		}
		if service.Depth == 0 && !hasOpenRun(t, reader) {
			return
		}
	}
}

func hasOpenRun(t *testing.T, reader *client.Reader) bool {
	t.Helper()
	// In the order in which a run goes, so that one which moves on meanwhile is not missed.
	for _, status := range []runs.Status{runs.Running, runs.Waiting, runs.Running, runs.Undoing} {
		for _, err := range client.StatesOf[runs.State](reader).List(t.Context(), client.Where("status", status)) {
			must(t, err)
			return true
		}
	}
	return false
}
