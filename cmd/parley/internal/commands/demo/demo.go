package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence/embedded"
)

type demoCommand struct {
	Console bool   `help:"Then keep a small shop running, to explore in the web console."`
	HTTP    string `name:"http" default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Address of that console (default: a free port on 127.0.0.1)."`
	webserver.Access
}

func (c *demoCommand) Validate() error { return webserver.Require(c.HTTP) }

func (*demoCommand) Help() string {
	return `Starts a broker in a temporary directory, runs an order conversation with shared state, restarts the
broker midway, and shows what happened. It needs nothing else, and leaves nothing behind.

Example:

  parley demo --console`
}

// tempBroker is a broker in a temporary directory, and a connection that outlives its restarts.
type tempBroker struct {
	config actors.Config
	broker *actors.Broker
	conn   *nats.Conn
	admin  *client.Admin
}

func (c *demoCommand) Run(ctx context.Context, g *cli.Globals) (err error) {
	dir, err := embedded.NewScratch("", "parley-demo-")
	if err != nil {
		return fmt.Errorf("make the broker's directory: %w", err)
	}
	defer func() { err = errors.Join(err, dir.Remove()) }()
	quiet := slog.New(slog.NewTextHandler(g.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	s := &tempBroker{config: actors.Config{DataDir: dir.Path, Listen: "127.0.0.1:0", Logger: quiet}}
	s.broker, err = actors.Start(ctx, s.config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.broker.Stop()) }()
	s.config.Listen = strings.TrimPrefix(s.broker.URL(), "nats://")
	s.conn, err = nats.Connect(s.broker.URL(), nats.ReconnectWait(0), nats.MaxReconnects(-1))
	if err != nil {
		return fmt.Errorf("connect to the broker: %w", err)
	}
	defer s.conn.Close()
	s.admin = client.NewAdmin(s.conn)
	if !c.Console {
		return tellOrderStory(ctx, s, g)
	}
	web, err := (&webserver.Flags{HTTP: c.HTTP, Access: c.Access}).Listen(ctx)
	if err != nil {
		return err
	}
	defer web.Close()
	if err := tellOrderStory(ctx, s, g); err != nil {
		return err
	}
	return s.keepShop(ctx, g, web)
}

func (s *tempBroker) restart(ctx context.Context) error {
	if err := s.broker.Stop(); err != nil {
		return err
	}
	again, err := actors.Start(ctx, s.config)
	if err == nil {
		s.broker = again
	}
	return err
}
