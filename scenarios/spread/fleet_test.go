package spread

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/load"
)

// three are the brokers of most tests. A fourth, edge, has no part of the spread service.
var three = []string{"b1", "b2", "b3"}

const catalog = `
services:
  shop: {brokers: [edge]}
  accounts: {brokers: [b1, b2, b3], indexes: {count: /count}, max_attempts: 1}
  ledger: {brokers: [b2], max_attempts: 1}
`

// fleet is brokers on one NATS, with one catalog.
type fleet struct {
	t       *testing.T
	ctx     context.Context
	url     string
	conn    *nats.Conn
	configs map[string]actors.Config
	running map[string]*actors.Broker
}

func newFleet(t *testing.T) *fleet {
	return newFleetOf(t, catalog, append([]string{"edge"}, three...)...)
}

func newFleetOf(t *testing.T, catalog string, brokers ...string) *fleet {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), load.Patience)
	t.Cleanup(cancel)
	f := &fleet{t: t, ctx: ctx, configs: map[string]actors.Config{}, running: map[string]*actors.Broker{}}
	f.url = startNATS(t, &server.Options{}).ClientURL()
	f.conn = f.connect()
	for _, name := range brokers {
		f.add(name)
	}
	f.apply(catalog, brokers...)
	return f
}

func startNATS(t *testing.T, options *server.Options) *server.Server {
	t.Helper()
	options.Host = "127.0.0.1"
	options.Port = server.RANDOM_PORT
	options.NoSigs = true
	natsServer, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	natsServer.Start()
	t.Cleanup(natsServer.Shutdown)
	if !natsServer.ReadyForConnections(load.Patience) {
		t.Fatal("NATS did not start")
	}
	return natsServer
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) connect() *nats.Conn {
	conn, err := nats.Connect(f.url)
	f.must(err)
	f.t.Cleanup(conn.Close)
	return conn
}

// add starts a new broker on the NATS server at the fleet's URL.
func (f *fleet) add(name string) {
	f.t.Helper()
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	f.configs[name] = actors.Config{Broker: name, DataDir: f.t.TempDir(), NATS: f.connect(), Logger: logger}
	f.start(name)
	f.t.Cleanup(func() { f.stop(name) })
}

func (f *fleet) start(name string) {
	f.t.Helper()
	broker, err := actors.Start(f.ctx, f.configs[name])
	f.must(err)
	f.running[name] = broker
}

func (f *fleet) stop(name string) {
	f.t.Helper()
	if broker := f.running[name]; broker != nil {
		delete(f.running, name)
		f.must(broker.Stop())
	}
}

func (f *fleet) apply(catalog string, brokers ...string) {
	f.t.Helper()
	file, err := catalogfile.Parse("catalog.yaml", []byte(catalog))
	f.must(err)
	for _, broker := range brokers {
		_, err = f.admin(broker).Apply(f.ctx, messages.Apply{Catalog: file.Catalog})
		f.must(err)
	}
}

func (f *fleet) client(name, entry string, options ...client.Option) *client.Client {
	c := client.New(f.conn, name, append(options, client.WithBroker(entry))...)
	f.t.Cleanup(c.Close)
	return c
}

func (f *fleet) admin(entry string, options ...client.Option) *client.Admin {
	admin := client.NewAdmin(f.conn, append(options, client.WithBroker(entry))...)
	f.t.Cleanup(admin.Close)
	return admin
}

func (f *fleet) reader(name, entry string, options ...client.Option) *client.Reader {
	reader := client.NewReader(f.conn, name, append(options, client.WithBroker(entry))...)
	f.t.Cleanup(reader.Close)
	return reader
}

func (f *fleet) do(c *client.Client, build func(*client.Ops)) messages.Reply {
	f.t.Helper()
	reply, err := c.Do(f.ctx, build)
	f.must(err)
	return reply
}

func (f *fleet) receive(c *client.Client, receive messages.Receive) messages.Delivery {
	f.t.Helper()
	receive.Wait = messages.Duration(30 * time.Second)
	deliveries, err := c.Receive(f.ctx, receive)
	f.must(err)
	if len(deliveries) != 1 {
		f.t.Fatalf("%s got %d deliveries", c.Name(), len(deliveries))
	}
	return deliveries[0]
}

// postTo posts one message from the shop to each of these groups of accounts.
func (f *fleet) postTo(groups ...string) {
	f.t.Helper()
	f.do(f.client("shop", "edge"), func(ops *client.Ops) {
		for _, group := range groups {
			ops.Post("accounts", client.Text("", group), client.ToGroup(group))
		}
	})
}

// awaitDepth waits until so many messages wait for a service on these brokers together.
func (f *fleet) awaitDepth(service string, want int, brokers ...string) {
	f.t.Helper()
	admin := f.admin(brokers[0])
	load.Eventually(f.t, func(ctx context.Context) error {
		depth := 0
		for _, broker := range brokers {
			status, err := admin.At(broker).Status(ctx, messages.StatusQuery{Service: service})
			if err != nil {
				return err
			}
			depth += status.Services[0].Depth
		}
		if depth != want {
			return fmt.Errorf("%d messages wait for %s; want %d", depth, service, want)
		}
		return nil
	})
}

var quiet = worker.WithLogger(slog.New(slog.DiscardHandler))

// work runs a worker until the test ends.
func (f *fleet) work(serve func(ctx context.Context) error) {
	ctx, stop := context.WithCancel(f.ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- serve(ctx) }()
	f.t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			f.t.Errorf("the worker ended with %v", err)
		}
	})
}

func await[T any](f *fleet, channel <-chan T) (value T) {
	f.t.Helper()
	select {
	case value = <-channel:
	case <-f.ctx.Done():
		f.t.Fatal("what the test waits for never came")
	}
	return value
}

// named returns so many names of groups, in order.
func named(count int) (groups []string) {
	for i := range count {
		groups = append(groups, fmt.Sprintf("g%03d", i))
	}
	return groups
}

// namedOn returns so many names of groups of accounts that live on a broker.
func namedOn(broker string, count int) (groups []string) {
	for i := 0; len(groups) < count; i++ {
		if group := fmt.Sprintf("g%03d", i); messages.BrokerOf(group, three) == broker {
			groups = append(groups, group)
		}
	}
	return groups
}

// settle waits until all that these brokers, or else all, have sent has been acknowledged.
func (f *fleet) settle(brokers ...string) {
	f.t.Helper()
	if brokers == nil {
		brokers = slices.Collect(maps.Keys(f.running))
	}
	for _, broker := range brokers {
		admin := f.admin(broker)
		load.Eventually(f.t, func(ctx context.Context) error {
			status, err := admin.Status(ctx, messages.StatusQuery{})
			waits := func(route messages.RouteStatus) bool { return route.Depth > 0 }
			if err == nil && slices.ContainsFunc(status.Routes, waits) {
				return fmt.Errorf("broker %s has the routes %+v", broker, status.Routes)
			}
			return err
		})
	}
}
