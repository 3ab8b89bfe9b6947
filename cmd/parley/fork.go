package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/persistence/embedded"
)

type forkCommand struct {
	Moment atFlag    `embed:""`
	From   storeFlag `embed:""`
	Listen string    `placeholder:"HOST:PORT" help:"Loopback address for the fork's clients (default: a free port)."`
}

func (*forkCommand) Help() string {
	return `Runs a copy of the broker as it was, on its own NATS server and in a temporary directory. The original is only read. Sources and sinks are off, and the clock stands until parley clock advance. SIGINT or SIGTERM stops the fork and removes it.

The fork holds secret values and asks for no credentials, so any user of this machine can read them.

Example:

  parley fork --at -10m`
}

// forked is what fork prints once it takes requests.
type forked struct {
	Broker string `json:"broker"`
	URL    string `json:"url"`
	replay.Point
}

func (c *forkCommand) Run(ctx context.Context, g *globals) error {
	// Dying of it would leave the directory behind.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	var fork *actors.Broker
	var started forked
	err := c.From.withStore(ctx, g, func(s *store.Store) error {
		moment, err := replay.New(s.Reader, s.Broker).At(ctx, c.Moment.At.At)
		if err != nil {
			return err
		}
		if started.Broker, started.Point = s.Broker, moment.Point; started.Time.IsZero() {
			started.Time = time.Now().UTC()
		}
		fork, err = actors.Fork(ctx, s, actors.ForkConfig{
			Position: started.Position, Time: started.Time, Listen: c.Listen,
			Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		})
		return err
	})
	switch {
	case errors.Is(err, embedded.ErrExposed):
		return errors.New("a fork asks for no credentials, so it listens only on a loopback address")
	case portIsTaken(err):
		return fmt.Errorf("%w: %s", err, wayOutOfTakenPort)
	case fork == nil:
		return err
	}
	if err == nil {
		started.URL = fork.URL()
		err = show(g, started, fmt.Sprintf("A fork of broker %s takes requests at %s", started.Broker, started.URL),
			"From: "+describePoint(started.Point), "Try:  "+suggestFor(started.Broker, started.URL, "status"),
			"Then: "+suggestFor(started.Broker, started.URL, "clock advance 1m"))
	}
	if err == nil {
		select {
		case <-ctx.Done():
		case <-fork.Done():
		}
	}
	return errors.Join(err, fork.Stop())
}
