package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/interrupt"
	"github.com/parley/parley/cmd/parley/internal/program"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// programFlags name a handler, for every command that runs one.
type programFlags struct {
	Program []string       `arg:"" optional:"" help:"The handler and its arguments, after --."`
	URL     input.NonEmpty `name:"url" placeholder:"URL" help:"In place of a program: post each delivery here, and take the response as the answer."`
	Token   string         `name:"url-token" env:"PARLEY_URL_TOKEN" placeholder:"TEXT" help:"A bearer token for that endpoint."`
	Ends    bool           `help:"Pass it parley/end too. This side is ended in any case."`
	Errors  bool           `help:"Pass it parley/error too. Without this, one on a dialog that the service began fails its turn."`

	StateTTL messages.Duration `name:"state-ttl" placeholder:"DURATION" help:"The TTL of each state that it sets without one (default: never)."`
}

func (f *programFlags) check() error {
	if (f.URL == "") == (len(f.Program) == 0) {
		return errors.New("give one handler: a program after --, or --url")
	}
	if f.URL == "" {
		return nil
	}
	if err := program.CheckURL(string(f.URL)); err != nil {
		return fmt.Errorf("--url %w", err)
	}
	return nil
}

func (f *programFlags) config(g *cli.Globals, idle messages.Duration) program.Config {
	return program.Config{
		Command: f.Program, URL: string(f.URL), Token: strings.TrimSpace(f.Token),
		Ends: f.Ends, Errors: f.Errors, Idle: timeLimit(idle), StateTTL: f.StateTTL,
		Stderr: func(line string) { g.Note("%s", strings.ReplaceAll(line, "\t", "    ")) },
	}
}

type workCommand struct {
	Service      cli.CallerName    `arg:"" predictor:"service" help:"The service whose messages to handle."`
	Handler      programFlags      `embed:""`
	MaxReaders   int               `default:"8" placeholder:"N" help:"The most processes, or requests to --url, at once (default: 8)."`
	Idle         messages.Duration `default:"30s" help:"End a process that has had no work for this long."`
	Drain        bool              `xor:"strategy" help:"Exit when nothing is ready."`
	OnActivation bool              `xor:"strategy" help:"Keep no receive waiting; work when the broker announces that nobody else does."`
	Endpoints    bool              `help:"List the group's endpoints in each delivery."`
	LockFor      messages.Duration `default:"30s" help:"How long a group stays locked if this command dies in a turn."`
	TurnTimeout  messages.Duration `placeholder:"DURATION" help:"Kill a process whose turn lasts longer, and count an attempt (default: no limit)."`
	StopTimeout  messages.Duration `default:"10s" help:"How long turns may go on after SIGINT or SIGTERM."`
}

func (*workCommand) Help() string {
	return `The program reads a delivery as a line of JSON, and answers with a line: {"turn":N,"ops":[...]} commits,
and {"turn":N,"rollback":{"reason":"..."}} does not. N is the delivery's "turn". If it crashes, the error on its
standard error is the reason. A program that first writes {"max_turns":64} is given that many turns at once, and may
answer them in any order. See docs/any-language.md.

With --url, the delivery is the body of a POST, and the answer that of its response. See docs/http.md.

With OTEL_EXPORTER_OTLP_ENDPOINT set, each turn is exported as a span. See docs/monitoring.md.

Example:

  parley work orders -- python3 orders.py
  parley work orders --url http://localhost:3000/turns
  parley work audit --drain -- jq -c --unbuffered '{turn, ops: []}'`
}

func (c *workCommand) Validate() error {
	// A shorter lock would lapse before its renewal reached the broker.
	const minLock = messages.Duration(worker.MinLock)
	switch {
	case c.MaxReaders < 1 || c.MaxReaders > messages.MaxTransactions:
		return fmt.Errorf("--max-readers must be from 1 to %d", messages.MaxTransactions)
	case c.LockFor < minLock || c.LockFor > messages.MaxLock:
		return fmt.Errorf("--lock-for must be from %s to %s", minLock, messages.MaxLock)
	}
	return c.Handler.check()
}

// timeLimit turns never into the longest duration that a worker takes, which is a century.
func timeLimit(limit messages.Duration) time.Duration {
	return time.Duration(min(limit, messages.MaxDuration))
}

// drained is what work --drain prints.
type drained struct {
	Deliveries int `json:"deliveries"`
	Failed     int `json:"failed"`
	Left       int `json:"left,omitzero"`
}

func (c *workCommand) Run(ctx context.Context, g *cli.Globals) error {
	config := c.Handler.config(g, c.Idle)
	config.MaxProcesses = c.MaxReaders
	config.TurnTimeout = timeLimit(c.TurnTimeout)
	config.MustBeUp = c.Drain
	handler, err := program.New(config)
	if err != nil {
		return err
	}
	defer handler.Close()
	if err := c.checkAnyBroker(ctx, g); err != nil {
		return err
	}
	var level slog.LevelVar
	log := slog.New(slog.NewTextHandler(g.Stderr, &slog.HandlerOptions{Level: &level}))
	traced, flushSpans, err := exportTurns(ctx, string(c.Service), log)
	if err != nil {
		return err
	}
	defer flushSpans()
	conn, err := cli.ConnectForGood(*g, g.Server, log)
	if err != nil {
		return err
	}
	defer conn.Close()
	// The worker logs an outage itself, also one in which NATS stays up.
	conn.SetDisconnectErrHandler(nil)
	conn.SetReconnectHandler(nil)
	service := client.New(conn, string(c.Service), g.BrokerOptions()...)
	defer service.Close()

	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var failures, left turnCount
	failed := func(failure worker.Failure) { failures.add(failure.Group) }
	var turns activity
	if c.Drain {
		go func() { stop(c.watchDrain(working, g, &turns)) }()
	}
	watched := worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		turns.begun.Add(1)
		defer turns.ended.Add(1)
		err := handler.Handle(ctx, tx)
		if errors.Is(err, worker.ErrNotForMe) {
			left.add(tx.Group())
		}
		if errors.Is(err, program.ErrCannotStart) {
			// No message is at fault. Once the group is released, the worker's rollback counts nothing.
			stop(err)
			level.Set(slog.LevelError)
			if service.Rollback(ctx, messages.Rollback{Tx: tx.Delivery.Tx, Release: true}) != nil {
				<-ctx.Done()
			}
		}
		return err
	})
	deliveries, err := c.follow(working, service, watched, traced,
		worker.WithLogger(log), worker.OnFailure(failed), worker.WithReaderLimit(handler.ReaderLimit()))
	switch cause := context.Cause(working); {
	case errors.Is(cause, program.ErrCannotStart):
		return cause
	case errors.Is(cause, errIncomplete):
		return fmt.Errorf("after %s, %w", display.Counted(deliveries, "turn"), cause)
	case !c.Drain:
		return err
	case cause != nil:
		return interrupt.Err
	case err != nil:
		return err
	}
	summary := fmt.Sprintf("Drained %s in %s", c.Service, display.Counted(deliveries, "turn"))
	if failures.count > 0 {
		summary += fmt.Sprintf("; %d failed", failures.count)
	}
	if left.count > 0 {
		summary += fmt.Sprintf("; %d left to another worker", left.count)
	}
	outcome := drained{deliveries, failures.count, left.count}
	if failures.count+left.count == 0 {
		return cli.Show(g, outcome, summary+".")
	}
	return cli.Show(g, outcome, summary+".",
		display.Step("See why", g.SuggestAbout("why", string(c.Service), cmp.Or(failures.lastGroup, left.lastGroup))),
		display.Step("What happened", g.Suggest("log", "", shell.Flag("--service", string(c.Service)))))
}

// turnCount keeps no list, since a worker may run for ever.
type turnCount struct {
	mutex     sync.Mutex
	count     int
	lastGroup string
}

func (t *turnCount) add(group string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.count++
	t.lastGroup = group
}

// follow runs the chosen strategy.
func (c *workCommand) follow(
	ctx context.Context, service *client.Client, handler worker.Handler, options ...worker.Option,
) (deliveries int, err error) {
	options = append(options, worker.MaxReaders(min(c.MaxReaders*program.MaxTurns, messages.MaxTransactions)),
		worker.LockFor(time.Duration(c.LockFor)), worker.StopTimeout(timeLimit(c.StopTimeout)))
	if c.Endpoints {
		options = append(options, worker.WithEndpoints())
	}
	switch {
	case c.Drain:
		return worker.Drain(ctx, service, handler, options...)
	case c.OnActivation:
		return 0, worker.ServeOnActivation(ctx, service, handler, options...)
	default:
		return 0, worker.Serve(ctx, service, handler, options...)
	}
}
