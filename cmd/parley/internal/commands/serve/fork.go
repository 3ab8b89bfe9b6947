package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/cmd/parley/internal/stored"
)

type forkCommand struct {
	Moment stored.AtFlag `embed:""`
	From   stored.Flag   `embed:""`
	Listen string        `placeholder:"HOST:PORT" help:"Loopback address for the fork's clients (default: a free port)."`
}

func (*forkCommand) Help() string {
	return `Runs a copy of the broker as it was, on its own NATS server and in a temporary directory. The original
is only read. Sources and sinks are off, and the clock stands until parley clock advance. SIGINT, SIGTERM or SIGHUP
stops the fork and removes it.

The fork holds secret values, so it asks for a token. Your own parley commands find that by themselves. For other
clients it names a file that has the URL with the token, which is also the url of --json.

Example:

  parley fork --at -10m`
}

// forked is what fork prints once it takes requests.
type forked struct {
	Broker string `json:"broker"`
	// URL has the token in it.
	URL string `json:"url"`
	replay.Point
}

func (c *forkCommand) Run(ctx context.Context, g *cli.Globals) error {
	warnings := slog.NewTextHandler(g.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})
	var fork *actors.Broker
	var started forked
	err := c.From.WithStore(ctx, g, func(s *store.Store) error {
		moment, err := replay.New(s.Reader, s.Broker).At(ctx, c.Moment.At.At)
		if err != nil {
			return err
		}
		started.Broker = s.Broker
		started.Point = moment.Point
		if started.Time.IsZero() {
			started.Time = time.Now().UTC()
		}
		fork, err = actors.Fork(ctx, s, actors.ForkConfig{
			Position: started.Position, Time: started.Time, Listen: c.Listen,
			Logger: slog.New(withoutRefusals{warnings}),
		})
		return err
	})
	switch {
	case portIsTaken(err):
		return fmt.Errorf("%w: %s", err, wayOutOfTakenPort)
	case fork == nil:
		return err
	}
	if err == nil {
		err = serveFork(ctx, g, fork, started)
	}
	return errors.Join(err, fork.Stop())
}

// serveFork tells how to reach a fork, and waits for its end.
func serveFork(ctx context.Context, g *cli.Globals, fork *actors.Broker, started forked) (err error) {
	started.URL = fork.URL()
	access, err := cli.ShareForkURL(started.URL)
	if err != nil {
		return fmt.Errorf("write the fork's URL: %w", err)
	}
	defer func() { err = errors.Join(err, access.Remove()) }()
	address := cli.WithoutCredentials(started.URL)
	err = cli.Show(g, started, fmt.Sprintf("A fork of broker %s takes requests at %s", started.Broker, address),
		"From: "+stored.DescribePoint(started.Point),
		"Try:  "+cli.SuggestFor(started.Broker, address, "status"),
		"Then: "+cli.SuggestFor(started.Broker, address, "clock advance 1m"),
		"Other clients need its token: NATS_URL=$(cat "+shell.Word(filepath.Join(access.Path, cli.ForkURLFile))+")")
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-fork.Done():
	}
	return nil
}

// withoutRefusals drops a fork's word of each connection without the token. Its user's own commands
// all try that first.
type withoutRefusals struct{ slog.Handler }

func (h withoutRefusals) Handle(ctx context.Context, record slog.Record) error {
	if strings.Contains(record.Message, "authentication error") {
		return nil
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutRefusals) WithAttrs(attributes []slog.Attr) slog.Handler {
	return withoutRefusals{h.Handler.WithAttrs(attributes)}
}
