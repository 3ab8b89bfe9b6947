package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/goruntime"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence/embedded"
)

type serveCommand struct {
	Data       input.NonEmpty `default:"./parley-data" placeholder:"DIR" help:"Where the broker stores everything (default: ./parley-data)."`
	Listen     string         `placeholder:"HOST:PORT" help:"Address for clients; port 0 picks a free one (default: 127.0.0.1:4222)."`
	NATSConfig input.NonEmpty `name:"nats-config" placeholder:"FILE" help:"Configuration of the embedded NATS server."`
	Account    input.NonEmpty `placeholder:"NAME" help:"The account to serve in, if that configuration has several."`
	NATS       input.NonEmpty `name:"nats" placeholder:"URL" help:"Serve on this NATS, and embed none for clients. The connection flags apply."`
	webserver.Flags
	apiFlags
	journalFlags

	History     messages.Duration `group:"Budgets" default:"7d" help:"How far back the journal is kept, for replay."`
	HistorySize input.ByteSize    `group:"Budgets" placeholder:"SIZE" help:"The room that it may take, without the last two snapshots (default: 4GiB). What live state needs is kept regardless."`
	MaxMemory   input.ByteSize    `group:"Budgets" placeholder:"SIZE" help:"Size of the caches and buffers; the process takes up to twice that (default: a quarter of the machine's memory, at most 2GiB)."`
	MinFreeDisk input.ByteSize    `group:"Budgets" placeholder:"SIZE" help:"Free disk, beyond a reserve for snapshots and a drain, below which new work is refused (default: 1GiB, or a tenth of a small disk)."`

	RowCache  int        `hidden:"" placeholder:"BYTES" help:"For tests: the size of the rows in memory."`
	Profile   string     `hidden:"" placeholder:"FILE" help:"Write a CPU profile."`
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info (default), warn or error."`
	LogFormat string     `default:"text" enum:"text,json" placeholder:"FORMAT" help:"text (default) or json."`
}

func (*serveCommand) Help() string {
	return `The first line of output has the broker's URL, and comes when it takes requests. The log goes to
standard error. SIGINT or SIGTERM stops it cleanly.

Example:

  parley serve --data /var/lib/parley --listen 127.0.0.1:4222`
}

// Serving is what serve prints once it takes requests.
type Serving struct {
	Broker string `json:"broker"`
	URL    string `json:"url"`
	Data   string `json:"data"`
	HTTP   string `json:"http,omitzero"`
	API    string `json:"api,omitzero"`
}

func (c *serveCommand) Run(ctx context.Context, g *cli.Globals) error {
	log := c.logger(g)
	stopProfile, err := goruntime.Profile(c.Profile)
	if err != nil {
		return err
	}
	defer func() { _ = stopProfile() }()
	data, err := filepath.Abs(string(c.Data))
	if err != nil {
		return fmt.Errorf("find the data directory: %w", err)
	}
	config := actors.Config{
		DataDir:        string(c.Data),
		Broker:         g.Broker,
		Listen:         c.Listen,
		NATSConfig:     string(c.NATSConfig),
		Account:        string(c.Account),
		Logger:         log,
		History:        max(1, time.Duration(c.History)),
		HistoryBytes:   uint64(c.HistorySize),
		MaxMemoryBytes: uint64(c.MaxMemory),
		MinFreeBytes:   uint64(c.MinFreeDisk),
	}
	go goruntime.LimitCollector(ctx, config.ProcessBytes())
	config.RowCacheBytes = c.RowCache
	// NATS closes a connection for good on some errors, as when max_payload is lowered under it.
	var closed <-chan nats.Status
	if c.NATS != "" {
		own := *g
		own.ForServing = true
		config.NATS, err = cli.ConnectForGood(own, string(c.NATS), log)
		if err != nil {
			return err
		}
		defer config.NATS.Close()
		closed = config.NATS.StatusChanged(nats.CLOSED)
	}
	hangUp, err := c.configure(&config, g, log)
	if err != nil {
		return err
	}
	defer hangUp()
	web, err := c.Flags.Listen(ctx)
	if errors.Is(err, webserver.ErrAddress) {
		return fmt.Errorf("%w, or none with --http %s", err, webserver.Off)
	} else if err != nil {
		return err
	}
	defer web.Close()
	api, err := c.listenAPI(ctx, log)
	if err != nil {
		return err
	}
	defer api.close()
	if err := checkPorts(ctx, config.Cluster); err != nil {
		return err
	}
	broker, err := actors.Start(ctx, config)
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case portIsTaken(err):
		return fmt.Errorf("%w: %s", err, wayOutOfTakenPort)
	case errors.Is(err, embedded.ErrNoSecret):
		return fmt.Errorf("%w; give --cluster-secret-file", err)
	case errors.Is(err, embedded.ErrExposed):
		const text = "%w; give --nats-config a file with users, as docs/access.md shows, " +
			"or listen on a loopback address"
		return fmt.Errorf(text, err)
	case err != nil:
		return c.explain(err, string(c.Data))
	}

	if err := c.serveHTTP(ctx, web, broker, g.Broker, log); err != nil {
		return errors.Join(err, broker.Stop())
	}
	if err := api.serve(broker, g.Broker); err != nil {
		return errors.Join(err, broker.Stop())
	}
	headline := "Broker %s takes requests at %s"
	if config.Cluster != nil {
		headline = "Broker %s takes requests at %s once most of its nodes are up"
	}
	lines := []string{
		fmt.Sprintf(headline, g.Broker, broker.URL()),
		"Data: " + data,
		"HTTP: " + cmp.Or(web.URL(), webserver.Off),
	}
	if api.url != "" {
		lines = append(lines, "API:  "+api.url)
	}
	lines = append(lines, "Try:  "+cli.SuggestFor(g.Broker, broker.URL(), "status"))
	addresses := Serving{Broker: g.Broker, URL: broker.URL(), Data: data, HTTP: web.URL(), API: api.url}
	if err := cli.Show(g, addresses, lines...); err != nil {
		log.Warn("cannot print the address", "url", broker.URL(), "error", err)
	}

	select {
	case <-ctx.Done():
		log.Info("stopping")
	case <-broker.Done():
	case <-closed:
		return errors.Join(fmt.Errorf("NATS has closed the broker's connection for good, so start it again: %w",
			cmp.Or(config.NATS.LastError(), nats.ErrConnectionClosed)), broker.Stop())
	}
	api.close()
	if err := broker.Stop(); err != nil {
		return fmt.Errorf("the broker halted: %w", c.explain(err, string(c.Data)))
	}
	log.Info("stopped")
	return nil
}

const wayOutOfTakenPort = "stop the program that has the port, or choose another with --listen HOST:PORT"

// portIsTaken reads the error's text, which is all that NATS gives.
func portIsTaken(err error) bool {
	return err != nil && strings.Contains(err.Error(), syscall.EADDRINUSE.Error())
}

// serveHTTP gives the console a token wherever NATS may restrict its users, since it has the broker's own rights.
func (c *serveCommand) serveHTTP(
	ctx context.Context, web *webserver.Server, broker *actors.Broker, name string, log *slog.Logger,
) (err error) {
	var token string
	if web.URL() != "" && web.Password == "" && c.NATSConfig+c.NATS != "" {
		path := filepath.Join(string(c.Data), webserver.TokenFile)
		token, err = webserver.KeepToken(path)
		if err != nil {
			return err
		}
		log.Info("the console asks for its token as the password", "file", path)
	}
	return web.ServeBroker(ctx, broker, name, token, log)
}

func (c *serveCommand) logger(g *cli.Globals) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(g.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(g.Stderr, options))
}
