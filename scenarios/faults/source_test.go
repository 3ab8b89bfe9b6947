package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/scenarios/internal/load"
	"github.com/parley/parley/scenarios/internal/process"
)

var (
	published = flag.Int("published", 3000, "how many messages go through a source, a hundred per customer")
	workFor   = flag.String("work-for", "", "be a worker of the broker at this URL, for the test of a source")
)

const perCustomer = 100

// TestWorkerProcess is what the test below runs as its workers.
func TestWorkerProcess(t *testing.T) {
	if *workFor == "" {
		t.Skip("it runs only as a child process")
	}
	conn, err := nats.Connect(*workFor, nats.Timeout(patience))
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	conn.SetDisconnectErrHandler(func(*nats.Conn, error) { stop() })
	must(t, load.KeepLists(ctx, conn))
}

// crew is worker processes.
type crew struct {
	t       *testing.T
	url     string
	running []*exec.Cmd
}

// resize starts workers, or kills the oldest.
func (c *crew) resize(size int) {
	for ; len(c.running) > size; c.running = c.running[1:] {
		_ = c.running[0].Process.Kill() // Its state tells if it had ended.
		_ = c.running[0].Wait()
		if c.running[0].ProcessState.Exited() {
			c.t.Errorf("a worker had ended by itself: %s", c.running[0].Stdout)
		}
	}
	for len(c.running) < size {
		command := exec.Command(os.Args[0], "-test.run=^TestWorkerProcess$", "-work-for", c.url)
		command.Stdout = &strings.Builder{}
		command.Stderr = command.Stdout
		must(c.t, command.Start())
		c.running = append(c.running, command)
	}
}

func TestSourceThroughKills(t *testing.T) {
	t.Parallel()
	url := outsideNATS(t)
	customers := *published / perCustomer
	broker := process.Serve(t, "--listen=", "--nats", url)
	conn := connect(t, broker)
	// A publish without an id cannot be repeated, so it must not time out.
	streams, err := jetstream.New(conn, jetstream.WithDefaultTimeout(patience))
	must(t, err)
	done := load.DeclareLists(t, conn, 1)
	workers := &crew{t: t, url: url}
	defer workers.resize(0)
	killBroker := func() { broker.Kill(); broker.Start() }
	blows := []func(){
		func() { workers.resize(1) }, killBroker,
		func() { workers.resize(8) }, killBroker,
		func() { workers.resize(5); workers.resize(8) }, killBroker,
		func() { workers.resize(2) }, killBroker,
		func() { workers.resize(0); workers.resize(2) }, killBroker,
	}

	// Each round of publishing goes on during a blow. The next starts with half of it unconfirmed.
	began := time.Now()
	rounds := perCustomer / len(blows)
	for i, blow := range blows {
		publishing := make(chan error, 1)
		go func() { publishing <- publishNumbers(t.Context(), streams, customers, i*rounds, rounds) }()
		blow()
		must(t, <-publishing)
		load.AwaitStored(t, done, (i*rounds+rounds/2)*customers)
	}
	load.AwaitStored(t, done, perCustomer*customers)
	t.Logf("%d messages for %d customers took %s", perCustomer*customers, customers, time.Since(began))

	// What is audited must come from the disk.
	workers.resize(0)
	killBroker()
	load.CheckLists(t, conn, done, customers, perCustomer)
	if left := totals(t, conn); left.Messages != 0 || left.DeadLetters != 0 {
		t.Errorf("the broker still holds %+v", left)
	}
}

func outsideNATS(t *testing.T) string {
	outside, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true,
	})
	must(t, err)
	t.Cleanup(func() { outside.Shutdown(); outside.WaitForShutdown() })
	outside.Start()
	if !outside.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return outside.ClientURL()
}

// publishNumbers is a publisher that knows nothing of Parley, and sets no ids.
func publishNumbers(ctx context.Context, streams jetstream.JetStream, customers, first, count int) error {
	for i := range count * customers {
		subject := fmt.Sprint("web.", i%customers)
		if _, err := streams.Publish(ctx, subject, fmt.Append(nil, first+i/customers)); err != nil {
			return err
		}
	}
	return nil
}
