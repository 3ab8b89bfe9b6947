package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/console"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/persistence"
)

type consoleCommand struct {
	Data string `required:"" placeholder:"PATH" help:"A backup, or the data directory of a stopped broker."`
	HTTP string `name:"http" default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Address of the console (default: a free port on 127.0.0.1)."`
	httpAccess
}

func (*consoleCommand) Help() string {
	return `Shows stored data in the web console, and changes nothing. It prints the address and, unless you give one, a password for this run. A running broker has its own console, on --http.

Example:

  parley console --data monday.parley`
}

func (c *consoleCommand) Validate() error { return needHTTP(c.HTTP) }

func needHTTP(address string) error {
	if address == httpOff {
		return errors.New("the console needs --http HOST:PORT")
	}
	return nil
}

// consoleAddress is what a command prints once its console answers.
type consoleAddress struct {
	Console  string `json:"console"`
	Password string `json:"password,omitzero"`
	URL      string `json:"url,omitzero"`
}

func (c *consoleCommand) Run(ctx context.Context, g *globals) error {
	web, err := (&httpFlags{c.HTTP, c.httpAccess}).listenHTTP(ctx)
	if err != nil {
		return err
	}
	defer web.close()
	address, lines := consoleAddress{Console: web.url()}, []string{"Console:  " + web.url()}
	// The files are their owner's alone, and a port is open to every user of the machine.
	if web.password == "" {
		web.password = rand.Text()
		address.Password, lines = web.password, append(lines, "Password: "+web.password+" (with any user name)")
	}
	return storeFlag{c.Data}.withStore(ctx, g, func(s *store.Store) error {
		defer web.close()
		web.serve(console.New(ctx, console.Config{Broker: s.Broker, Journal: func() *persistence.Reader { return s.Reader }, Hosts: web.hosts}), slog.Default())
		if err := show(g, address, lines...); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}

// serveBroker serves a broker's console, metrics and health checks. A token guards the console alone.
func (s *httpServer) serveBroker(ctx context.Context, broker *actors.Broker, name, token string, log *slog.Logger) error {
	if s.listener == nil {
		return nil
	}
	// The broker's own connection already logs what happens to NATS.
	conn, err := broker.Connect(nats.Name("parley console"), nats.DisconnectErrHandler(nil), nats.ReconnectHandler(nil))
	if err != nil {
		return fmt.Errorf("connect the console: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	s.hangUp = func() {
		stop()
		conn.Close()
	}
	admin := client.NewAdmin(conn, client.WithBroker(name), client.WithInstance("console"), client.WithoutWaiting())
	mux, checks := http.NewServeMux(), broker.Handler()
	for _, path := range []string{"/metrics", "/healthz", "/readyz"} {
		mux.Handle(path, checks)
	}
	mux.Handle("/", askPassword(token, console.New(ctx, console.Config{Broker: name, Admin: admin, Journal: broker.Journal, Hosts: s.hosts})))
	s.serve(mux, log)
	return nil
}

// keepToken returns the token in a file, which it makes if there is none.
func keepToken(path string) (string, error) {
	// An empty file is what a crash leaves of one that was being made.
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		if err := os.WriteFile(path, []byte(rand.Text()+"\n"), 0o600); err != nil {
			return "", fmt.Errorf("keep the console's token: %w", err)
		}
	}
	return readPassword(path)
}
