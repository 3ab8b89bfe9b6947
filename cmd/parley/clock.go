package main

import (
	"context"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type clockCommand struct {
	Advance clockAdvanceCommand `cmd:"" help:"Move the clock forward."`
}

func (*clockCommand) Help() string {
	return `The clock of a broker from parley fork stands still until it is moved. Any other broker refuses.

Example:

  parley clock advance 10m --server nats://127.0.0.1:40123`
}

type clockAdvanceCommand struct {
	By messages.Duration `arg:"" help:"How far; 0s only tells the time."`
}

func (*clockAdvanceCommand) Help() string {
	return `Returns when the timers, lifetimes, retry delays and TTLs that fell due have taken effect.

Example:

  parley clock advance 2d --server nats://127.0.0.1:40123`
}

func (c *clockAdvanceCommand) Run(ctx context.Context, g *globals) error {
	reading, err := askAdmin(ctx, g, (*client.Admin).AdvanceClock, messages.ClockAdvance{By: c.By})
	if err != nil {
		return err
	}
	return show(g, reading, "The clock stands at "+instant(reading.Now)+".")
}
