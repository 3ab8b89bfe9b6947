package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/console"
	"github.com/parley/parley/persistence"
)

type consoleCommand struct {
	Data nonEmpty `required:"" placeholder:"PATH" help:"A backup, or the data directory of a stopped broker."`
	HTTP string   `name:"http" default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Address of the console (default: a free port on 127.0.0.1)."`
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
		web.passwordName = "the password that parley console has printed"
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
