package history

import (
	"context"
	"crypto/rand"
	"log/slog"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/console"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/stored"
	"github.com/parley/parley/cmd/parley/internal/webserver"
	"github.com/parley/parley/persistence"
)

type consoleCommand struct {
	Data input.NonEmpty `required:"" placeholder:"PATH" help:"A backup, or the data directory of a stopped broker."`
	HTTP string         `name:"http" default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"Address of the console (default: a free port on 127.0.0.1)."`
	webserver.Access
}

func (*consoleCommand) Help() string {
	return `Shows stored data in the web console, and changes nothing. It prints the address and, unless you give
one, a password for this run. A running broker has its own console, on --http.

Example:

  parley console --data monday.parley`
}

func (c *consoleCommand) Validate() error { return webserver.Require(c.HTTP) }

func (c *consoleCommand) Run(ctx context.Context, g *cli.Globals) error {
	web, err := (&webserver.Flags{HTTP: c.HTTP, Access: c.Access}).Listen(ctx)
	if err != nil {
		return err
	}
	defer web.Close()
	address := webserver.ConsoleAddress{Console: web.URL()}
	lines := []string{"Console:  " + web.URL()}
	// Only their owner can read the files, but a port is open to every user of the machine.
	if web.Password == "" {
		web.Password = rand.Text()
		web.PasswordName = "the password that parley console has printed"
		address.Password = web.Password
		lines = append(lines, "Password: "+web.Password+" (with any user name)")
	}
	return stored.Flag{Data: c.Data}.WithStore(ctx, g, func(s *store.Store) error {
		defer web.Close()
		journal := func() *persistence.Reader { return s.Reader }
		pages := console.New(ctx, console.Config{Broker: s.Broker, Journal: journal, Hosts: web.Hosts})
		web.Serve(pages, slog.Default())
		if err := cli.Show(g, address, lines...); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}
