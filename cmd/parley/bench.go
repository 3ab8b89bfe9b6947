package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
)

type benchCommand struct {
	Workload string  `arg:"" enum:"turns,state" help:"turns or state."`
	Dialogs  int     `short:"n" default:"1000" help:"Dialogs that bounce a message."`
	Callers  int     `short:"c" default:"64" help:"Concurrent handlers or callers."`
	Batch    int     `short:"b" default:"1" help:"Groups, or writes, per round trip."`
	Seconds  float64 `short:"t" default:"5" help:"Seconds to measure, after a warm-up."`
	Size     int     `default:"256" help:"Bytes in a body or value."`
	Dir      string  `placeholder:"DIR" help:"Where the broker's temporary data goes, which picks the disk (default: the temporary folder)."`
}

func (*benchCommand) Help() string {
	return `Starts a broker of its own, as a separate process with default settings, and measures it through the Go client.

turns: dialogs each bounce a JSON message between two groups. A turn takes the message under its group's lock, adds one to the group's state, and sends the message on, in one durable commit.

state: callers overwrite random keys, of 100,000, with a value and a TTL.

Example:

  parley bench turns -c 256`
}

func (c *benchCommand) Validate() error {
	if min(c.Dialogs, c.Callers, c.Batch) < 1 || c.Seconds <= 0 || c.Size < len(emptyPad) {
		return fmt.Errorf("-n, -c, -b and -t must be above 0, and --size at least %d", len(emptyPad))
	}
	return nil
}

const emptyPad = `{"pad":""}`

func (c *benchCommand) body() messages.JSON {
	return messages.JSON(`{"pad":"` + strings.Repeat("x", c.Size-len(emptyPad)) + `"}`)
}

// benchResult is what a run measured. Latencies are those of a round trip.
type benchResult struct {
	Workload  string  `json:"workload"`
	Dialogs   int     `json:"n"`
	Callers   int     `json:"c"`
	Batch     int     `json:"b"`
	PerSecond float64 `json:"per_second"`
	P50       float64 `json:"p50_ms"`
	P99       float64 `json:"p99_ms"`
}

func (c *benchCommand) Run(ctx context.Context, g *globals) (err error) {
	dir, err := os.MkdirTemp(c.Dir, "parley-bench-")
	if err != nil {
		return fmt.Errorf("make the broker's folder: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	url, stop, err := serveBeside(dir)
	if err != nil {
		return err
	}
	defer stop()
	conn, err := nats.Connect(url, nats.NoReconnect())
	if err != nil {
		return fmt.Errorf("connect to the broker: %w", err)
	}
	defer conn.Close()

	workload := c.turns
	if c.Workload == "state" {
		workload = c.state
	}
	m := newMeter(c.Callers)
	if err := m.run(ctx, time.Duration(c.Seconds*float64(time.Second)), func(ctx context.Context) error { return workload(ctx, conn, m) }); err != nil {
		return err
	}
	result := benchResult{Workload: c.Workload, Dialogs: c.Dialogs, Callers: c.Callers, Batch: c.Batch}
	result.PerSecond, result.P50, result.P99 = m.figures()
	return show(g, result, fmt.Sprintf("%s n=%d c=%d b=%d: %.0f per second, p50 %.2f ms, p99 %.2f ms",
		c.Workload, c.Dialogs, c.Callers, c.Batch, result.PerSecond, result.P50, result.P99))
}

// serveBeside runs this program's serve command as a child.
func serveBeside(dir string) (url string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, fmt.Errorf("find this program: %w", err)
	}
	child := exec.Command(self, "serve", "--json", "--broker", messages.DefaultBroker, "--data", dir, "--listen", "127.0.0.1:0", "--http", httpOff, "--log-level", "warn")
	child.Stderr = os.Stderr
	output, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return "", nil, fmt.Errorf("start the broker: %w", err)
	}
	stop = func() {
		// Its data is about to be removed, so it need not stop cleanly.
		_ = child.Process.Kill()
		_ = child.Wait()
	}
	var started serving
	line, err := bufio.NewReader(output).ReadBytes('\n')
	if err == nil {
		err = messages.Decode(line, &started)
	}
	if err != nil {
		stop()
		return "", nil, fmt.Errorf("the broker did not start: %w", err)
	}
	return started.URL, stop, nil
}
