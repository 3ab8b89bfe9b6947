package benchmarks

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

// fleet is the brokers b1, b2 and so on. Each has its own NATS server, and all are leaf nodes of the first.
type fleet struct {
	// site measures them all.
	*site
	names   []string
	servers []*process.Server
}

// newFleet has the leaf nodes dial the address that link gives for that of the first broker.
func newFleet(b *testing.B, count int, services map[string]messages.Service, link func(hub string) string) *fleet {
	f := &fleet{site: &site{clients: []int{os.Getpid()}}}
	hub := freeLinks(b, 1)[0]
	config := fmt.Sprintf("leafnodes { listen: %q }", hub)
	for _, name := range brokerNames(count) {
		path := filepath.Join(b.TempDir(), "nats.conf")
		must(b, os.WriteFile(path, []byte(config), 0o600))
		server := process.Serve(b, "--broker", name, "--nats-config", path)
		f.names = append(f.names, name)
		f.servers = append(f.servers, server)
		f.brokers = append(f.brokers, server.PID())
		admin := f.adminAt(len(f.names) - 1)
		_, err := admin.Apply(b.Context(), messages.Apply{Catalog: messages.Catalog{Services: services}})
		must(b, err)
		if name == "b1" {
			config = fmt.Sprintf(`leafnodes { remotes: [{url: "nats-leaf://%s"}] }`, link(hub))
		}
	}
	return f
}

func direct(hub string) string { return hub }

func brokerNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("b", i+1))
	}
	return names
}

func (f *fleet) adminAt(index int) *client.Admin {
	return client.NewAdmin(f.servers[index].Connect(), client.WithBroker(f.names[index]))
}

// as returns a site whose client is a service at one of the brokers.
func (f *fleet) as(name string, index int, options ...client.Option) *site {
	options = append(options, client.WithBroker(f.names[index]))
	return &site{client: client.New(f.servers[index].Connect(), name, options...)}
}

// routes adds up those of a broker.
func routes(b *testing.B, admin *client.Admin) (sum messages.RouteStatus) {
	status, err := admin.Status(b.Context(), messages.StatusQuery{})
	must(b, err)
	for _, route := range status.Routes {
		sum.Depth += route.Depth
		sum.Sent += route.Sent
		sum.Received += route.Received
	}
	return sum
}

// placed puts a on the first broker, and b on this one.
func placed(broker string) map[string]messages.Service {
	return map[string]messages.Service{"a": {Brokers: []string{"b1"}}, "b": {Brokers: []string{broker}}}
}

// Two services send each message back and forth, so that with two brokers every turn crosses the link.
func BenchmarkRoutes(b *testing.B) {
	for _, brokers := range []int{1, 2} {
		b.Run(fmt.Sprintf("turns, 2 services on %d", brokers), func(b *testing.B) {
			f := newFleet(b, brokers, placed(fmt.Sprint("b", brokers)), direct)
			first, second := f.as("a", 0), f.as("b", brokers-1)
			first.fill(b, 2000, 1000, func(ops *client.Ops, _ int) { ops.Begin("b").Send(small()) })
			f.measure(b, first.turns(256, bouncer), second.turns(256, bouncer))
		})
	}
	for _, delay := range []time.Duration{0, 50 * time.Millisecond} {
		b.Run(fmt.Sprintf("backlog drained, %s each way", delay), func(b *testing.B) { drainBacklog(b, delay) })
	}
}

// drainBacklog is timed from when the link comes up until the last message is acknowledged.
func drainBacklog(b *testing.B, delay time.Duration) {
	const count, dialogs = 300_000, 100
	line := newDelayLine(b, delay)
	f := newFleet(b, 2, placed("b2"), line.to)
	sender := f.as("a", 0)
	admin := f.adminAt(0)
	sender.fill(b, dialogs, dialogs, func(ops *client.Ops, i int) { ops.Begin("b", client.Handle(fmt.Sprint(i))) })
	sender.fill(b, count, 1000, func(ops *client.Ops, i int) { ops.On(fmt.Sprint(i % dialogs)).Send(small()) })
	awaitDepth := func(below int) int {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
			if depth := routes(b, admin).Depth; depth < below {
				return depth
			}
		}
		b.Fatal("the backlog does not drain")
		return 0
	}
	line.open()
	// The leaf node dials each second, which is no part of the drain.
	left := awaitDepth(count)
	f.once(b, left, func() { awaitDepth(1) })
}
