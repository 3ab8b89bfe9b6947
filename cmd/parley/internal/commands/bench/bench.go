package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/goruntime"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence/embedded"
)

type benchCommand struct {
	Workload string  `arg:"" enum:"turns,state,workflows" help:"turns, state or workflows."`
	Dialogs  int     `short:"n" default:"1000" help:"Dialogs that bounce a message."`
	Callers  int     `short:"c" default:"64" help:"Concurrent handlers or callers."`
	Batch    int     `short:"b" default:"1" help:"Groups, or writes, per round trip. With 1, turns run in the worker."`
	Steps    int     `default:"3" help:"Steps in a run of workflows."`
	Seconds  float64 `short:"t" default:"5" help:"Seconds to measure, after a warm-up."`
	Size     int     `default:"256" help:"Bytes in a body or value."`
	Bare     bool    `help:"Take turns with a bare NATS connection and plain JSON, as a program in another language does."`
	Profile  string  `placeholder:"PREFIX" help:"Write CPU profiles of both processes, to PREFIX.client and PREFIX.broker."`
	Dir      string  `placeholder:"DIR" help:"Where the broker's temporary data goes, which picks the disk (default: the temporary directory)."`
}

func (*benchCommand) Help() string {
	return `Starts a broker of its own, as a separate process with default settings, and measures it through the Go
worker or client. Bodies and values are random, so they do not compress, and the client runs under Go's default
collector.

turns: dialogs each bounce a JSON message between two groups. A turn takes the message under its group's lock, adds
one to the group's state, and sends the message on, in one durable commit.

state: callers overwrite random keys, of 100,000, with a value and a TTL.

workflows: callers each start a durable function's run under a new name, with a body as its input, and wait for its
result. Each step adds one to a number. All figures are for a whole run.

Example:

  parley bench turns -c 256`
}

func (c *benchCommand) Validate() error {
	if min(c.Dialogs, c.Callers, c.Batch, c.Steps) < 1 || c.Seconds <= 0 || c.Size < len(emptyPad) {
		return fmt.Errorf("-n, -c, -b, -t and --steps must be above 0, and --size at least %d", len(emptyPad))
	}
	if c.Bare && c.Workload != "turns" {
		return errors.New("--bare goes only with turns")
	}
	if c.Batch > 1 && c.Workload == "workflows" {
		return errors.New("-b goes only with turns and state")
	}
	return nil
}

// benchResult is what a run measured. Latencies are those of a round trip.
type benchResult struct {
	Workload  string  `json:"workload"`
	Dialogs   int     `json:"n"`
	Callers   int     `json:"c"`
	Batch     int     `json:"b"`
	Steps     int     `json:"steps,omitzero"`
	PerSecond float64 `json:"per_second"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
	// ClientCPU, BrokerCPU and JournalBytes are for one turn, write or run.
	ClientCPU    float64 `json:"client_cpu_us"`
	BrokerCPU    float64 `json:"broker_cpu_us"`
	JournalBytes float64 `json:"journal_bytes"`
	BrokerMemory uint64  `json:"broker_rss_bytes"`
}

func (c *benchCommand) Run(ctx context.Context, g *cli.Globals) (err error) {
	scratch, err := embedded.NewScratch(c.Dir, "parley-bench-")
	if err != nil {
		return fmt.Errorf("make the broker's directory: %w", err)
	}
	defer func() { err = errors.Join(err, scratch.Remove()) }()
	var flags []string
	if c.Profile != "" {
		stopProfile, err := goruntime.Profile(c.Profile + ".client")
		if err != nil {
			return err
		}
		defer func() { _ = stopProfile() }()
		flags = []string{"--profile", c.Profile + ".broker"}
	}
	broker, err := serveBeside(g, scratch.Path, flags...)
	if err != nil {
		return err
	}
	defer broker.stop()
	conn, err := nats.Connect(broker.url, nats.NoReconnect())
	if err != nil {
		return fmt.Errorf("connect to the broker: %w", err)
	}
	defer conn.Close()

	workload := c.state
	switch {
	case c.Workload == "state":
	case c.Workload == "workflows":
		workload = c.workflows
	case c.Bare:
		workload = c.bareTurns
	case c.Batch == 1:
		workload = c.workerTurns
	default:
		workload = c.turns
	}
	m := &meter{
		callers:       c.Callers,
		started:       make(chan struct{}),
		admin:         client.NewAdmin(conn),
		brokerProcess: broker.Process.Pid,
	}
	span := time.Duration(c.Seconds * float64(time.Second))
	result, err := m.run(ctx, span, func(ctx context.Context) error { return workload(ctx, conn, m) })
	if err != nil {
		return err
	}
	result.Workload = c.Workload
	result.Dialogs = c.Dialogs
	result.Callers = c.Callers
	result.Batch = c.Batch
	settings := fmt.Sprintf("n=%d c=%d b=%d", c.Dialogs, c.Callers, c.Batch)
	if c.Workload == "workflows" {
		result.Steps = c.Steps
		settings = fmt.Sprintf("c=%d steps=%d", c.Callers, c.Steps)
	}
	return cli.Show(g, result,
		fmt.Sprintf("%s %s: %.0f per second, p50 %.2f ms, p99 %.2f ms",
			c.Workload, settings, result.PerSecond, result.P50, result.P99),
		fmt.Sprintf("each: %.1f µs of CPU here, %.1f µs in the broker, %.0f journal bytes; the broker has %s of memory",
			result.ClientCPU, result.BrokerCPU, result.JournalBytes, input.ByteSize(result.BrokerMemory)))
}
