package operate

import (
	"context"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type clockCommand struct {
	Advance clockAdvanceCommand `cmd:"" help:"Move a fork's clock forward."`
	Reset   clockResetCommand   `cmd:"" help:"Set the broker's time to its host's."`
}

func (*clockCommand) Help() string {
	return `The clock of a broker from parley fork stands still until it is advanced. Any other broker goes by its
host's clock, and can be reset to that after a leap.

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

func (c *clockAdvanceCommand) Run(ctx context.Context, g *cli.Globals) error {
	reading, err := cli.AskAdmin(ctx, g, (*client.Admin).AdvanceClock, messages.ClockAdvance{By: c.By})
	if err != nil {
		return err
	}
	return cli.Show(g, reading, "The clock stands at "+display.Instant(reading.Now)+".")
}

type clockResetCommand struct{}

func (*clockResetCommand) Help() string {
	return `Use it when parley status shows that the two differ, and the host's time is right. On the way back,
every deadline keeps the time that it had left. On the way forward, what has fallen due takes effect.

Example:

  parley clock reset`
}

func (*clockResetCommand) Run(ctx context.Context, g *cli.Globals) error {
	reading, err := cli.AskAdmin(ctx, g, (*client.Admin).ResetClock, messages.ClockReset{})
	if err != nil {
		return err
	}
	line := "The broker's time is " + display.Instant(reading.Now) + ". It was " + display.Instant(reading.Was) + "."
	return cli.Show(g, reading, line)
}
