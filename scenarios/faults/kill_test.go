package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

var (
	kills = flag.Int("kills", 5, "how often to kill the broker under load")
	seed  = flag.Uint64("seed", 1, "seed for the number of commits between kills")
)

const (
	customers               = 16
	workers                 = 8
	mostCommitsBetweenKills = 400
)

func TestKillUnderLoad(t *testing.T) {
	t.Parallel()
	server := serve(t, loadCatalog)
	l := &load{
		shop: client.New(connect(t, server), "shop"), orders: client.New(connect(t, server), "orders"),
		customers: map[string]*customer{}, progress: make(chan struct{}),
	}
	for i := range customers {
		name := fmt.Sprintf("customer-%d", i)
		l.customers[name] = &customer{name: name, unhandled: make(chan struct{}, window)}
	}
	killDuring(t, server, l)

	// What is audited must come from the disk.
	server.Kill()
	server.Start()
	conn, placed := connect(t, server), 0
	readLedger(t, conn, l.customers)
	for _, c := range l.customers {
		c.counts = readCounts(t, conn, c.name)
		if err := c.check(); err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
		placed += c.placed
	}
	if left := totals(t, conn); left.Endpoints != 0 || left.Messages != 0 || left.DeadLetters != 0 {
		t.Errorf("every dialog was read and ended, but the broker holds %+v", left)
	}
	t.Logf("seed %d: %d kills during %d orders", *seed, *kills, placed)
}

// killDuring runs the load, kills the server each time it has acknowledged some more commits, and
// then lets the load finish.
func killDuring(t *testing.T, server *process.Server, l *load) {
	t.Helper()
	ctx, stop := context.WithCancelCause(t.Context())
	var placing, working sync.WaitGroup
	defer func() { stop(nil); placing.Wait(); working.Wait() }()
	for _, c := range l.customers {
		placing.Go(func() {
			if err := l.place(ctx, c); err != nil {
				stop(err)
			}
		})
	}
	for i := range workers {
		working.Go(func() { stop(l.work(ctx, 1+i%4)) })
	}

	random := rand.New(rand.NewPCG(*seed, 0))
	for kill := range *kills {
		for range 1 + random.IntN(mostCommitsBetweenKills) {
			await(ctx, t, l.progress, kill)
		}
		server.Kill()
		server.Start()
	}
	l.closing.Store(true)
	finished := make(chan struct{})
	go func() { placing.Wait(); close(finished) }()
	await(ctx, t, finished, *kills)
}

func await(ctx context.Context, t *testing.T, signal <-chan struct{}, killed int) {
	t.Helper()
	select {
	case <-signal:
	case <-ctx.Done():
	case <-time.After(patience):
		t.Fatalf("seed %d, after %d kills: the load is stuck, so a message or a lock is lost", *seed, killed)
	}
	if err := context.Cause(ctx); err != nil {
		t.Fatalf("seed %d, after %d kills: %v", *seed, killed, err)
	}
}

func readLedger(t *testing.T, conn *nats.Conn, into map[string]*customer) {
	t.Helper()
	ledger := client.New(conn, "ledger")
	for {
		deliveries, err := ledger.Receive(patient(t), messages.Receive{Max: new(1000), Groups: customers})
		must(t, err)
		if len(deliveries) == 0 {
			return
		}
		for _, delivery := range deliveries {
			c := into[delivery.Group]
			for _, message := range delivery.Messages {
				var number int
				must(t, messages.Decode(message.JSON, &number))
				c.ledger = append(c.ledger, number)
			}
			_, err := ledger.Commit(patient(t), messages.Commit{Tx: delivery.Tx})
			must(t, err)
		}
	}
}

// readCounts returns a customer's group state and key in both services. What is absent counts as 0.
func readCounts(t *testing.T, conn *nats.Conn, name string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	note := func(what string, value messages.JSON) {
		var count int
		if value != nil {
			must(t, messages.Decode(value, &count))
		}
		counts[what] = count
	}
	for service, global := range map[string]bool{"shop": false, "orders": true} {
		caller := client.New(conn, service)
		deliveries, err := caller.Receive(patient(t), messages.Receive{Group: name, Max: new(0)})
		must(t, err)
		if len(deliveries) != 1 {
			t.Fatalf("group %s of %s cannot be locked", name, service)
		}
		note("the group state of "+service, deliveries[0].State)
		key, err := caller.State(patient(t), messages.StateCommand{Command: messages.TryGetValue, Key: name, Global: global})
		must(t, err)
		note("the key of "+service, key.Value)
	}
	return counts
}
