package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

var (
	published = flag.Int("published", 3000, "how many messages go through a source, a hundred per customer")
	workFor   = flag.String("work-for", "", "be a worker of the broker at this URL, for the test of a source")
)

const (
	perCustomer = 100
	numbered    = client.Type[int]("numbered")
)

// TestWorkerProcess is what the test below runs as its workers. It adds each number to its
// customer's list, and publishes it.
func TestWorkerProcess(t *testing.T) {
	if *workFor == "" {
		t.Skip("it runs only as a child process")
	}
	conn, err := nats.Connect(*workFor)
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	conn.SetDisconnectErrHandler(func(*nats.Conn, error) { stop() })
	w := worker.New[[]int]()
	worker.On(w, numbered, func(_ context.Context, turn *worker.Turn[[]int], number int) error {
		turn.State = append(turn.State, number)
		turn.Publish("done."+turn.Group(), client.Text("", strconv.Itoa(number)))
		return nil
	})
	must(t, w.Serve(ctx, client.New(conn, "orders"), worker.LockFor(time.Second)))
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
		if _ = c.running[0].Wait(); c.running[0].ProcessState.Exited() {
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
	url, customers := outsideNATS(t), *published/perCustomer
	broker := process.Serve(t, "--listen=", "--nats", url)
	conn := connect(t, broker)
	streams, err := jetstream.New(conn)
	must(t, err)
	done, err := streams.CreateStream(patient(t), jetstream.StreamConfig{Name: "DONE", Subjects: []string{"done.*"}})
	must(t, err)
	_, err = client.NewAdmin(conn).Apply(patient(t), messages.Apply{Catalog: messages.Catalog{
		Services: map[string]messages.Service{"orders": {}}, Sinks: []string{"done.*"},
		Sources: map[string]messages.Source{"web": {Stream: "WEB", Subjects: []string{"web.*"}, To: "orders", Type: string(numbered), GroupToken: 2}},
	}})
	must(t, err)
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
	began, rounds := time.Now(), perCustomer/len(blows)
	for i, blow := range blows {
		publishing := make(chan error, 1)
		go func() { publishing <- publishNumbers(t.Context(), streams, customers, i*rounds, rounds) }()
		blow()
		must(t, <-publishing)
		awaitStored(t, done, (i*rounds+rounds/2)*customers)
	}
	awaitStored(t, done, perCustomer*customers)
	t.Logf("%d messages for %d customers took %s", perCustomer*customers, customers, time.Since(began))

	// What is audited must come from the disk.
	workers.resize(0)
	killBroker()
	checkLists(t, conn, customers)
	checkPublished(t, done, customers)
	if left := totals(t, conn); left.Messages != 0 || left.DeadLetters != 0 {
		t.Errorf("the broker still holds %+v", left)
	}
}

func outsideNATS(t *testing.T) string {
	outside, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	must(t, err)
	t.Cleanup(func() { outside.Shutdown(); outside.WaitForShutdown() })
	if outside.Start(); !outside.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return outside.ClientURL()
}

// publishNumbers is a publisher that knows nothing of Parley, and sets no ids.
func publishNumbers(ctx context.Context, streams jetstream.JetStream, customers, first, count int) error {
	for i := range count * customers {
		if _, err := streams.Publish(ctx, fmt.Sprint("web.", i%customers), fmt.Append(nil, first+i/customers)); err != nil {
			return err
		}
	}
	return nil
}

func awaitStored(t *testing.T, stream jetstream.Stream, count int) {
	t.Helper()
	for ctx, tick := patient(t), time.Tick(10*time.Millisecond); ; <-tick {
		info, err := stream.Info(ctx)
		if err != nil {
			t.Fatalf("the sink has not reached %d messages: %v", count, err)
		}
		if info.State.Msgs >= uint64(count) {
			return
		}
	}
}

func checkLists(t *testing.T, conn *nats.Conn, customers int) {
	orders, want := client.New(conn, "orders"), make([]int, perCustomer)
	for i := range want {
		want[i] = i
	}
	for customer := range customers {
		deliveries, err := orders.Receive(patient(t), messages.Receive{Group: strconv.Itoa(customer), Max: new(0)})
		must(t, err)
		var got []int
		if must(t, messages.Decode(deliveries[0].State, &got)); !slices.Equal(got, want) {
			t.Fatalf("customer %d has committed %v", customer, got)
		}
	}
}

func checkPublished(t *testing.T, stream jetstream.Stream, customers int) {
	consumer, err := stream.OrderedConsumer(patient(t), jetstream.OrderedConsumerConfig{})
	must(t, err)
	stored, err := consumer.Messages()
	must(t, err)
	defer stored.Stop()
	next := map[string]int{}
	for left := perCustomer * customers; left > 0; left-- {
		message, err := stored.Next(jetstream.NextMaxWait(patience))
		must(t, err)
		if want := next[message.Subject()]; string(message.Data()) != strconv.Itoa(want) {
			t.Fatalf("%s has %s in place of %d", message.Subject(), message.Data(), want)
		}
		next[message.Subject()]++
	}
	if info, err := stream.Info(patient(t)); err != nil || info.State.Msgs != uint64(perCustomer*customers) {
		t.Errorf("the sink's stream is %+v: %v", info, err)
	}
}
