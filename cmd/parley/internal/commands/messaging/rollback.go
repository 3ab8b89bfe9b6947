package messaging

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type rollbackCommand struct {
	As      cli.CallerName     `required:"" placeholder:"SERVICE" predictor:"service" help:"The service that received."`
	Tx      string             `required:"" placeholder:"TOKEN" help:"The token that receive --hold printed."`
	Reason  string             `placeholder:"TEXT" help:"Kept with the messages."`
	Delay   *messages.Duration `placeholder:"DURATION" help:"Default: the service's retry delay."`
	Release bool               `xor:"verdict" help:"Count no attempt."`
	GiveUp  bool               `xor:"verdict" help:"Apply the service's on_poison now."`
}

func (*rollbackCommand) Help() string {
	return `Example:

  parley rollback --as orders --tx 1.7 --reason 'no such customer'`
}

func (c *rollbackCommand) Run(ctx context.Context, g *cli.Globals) error {
	rollback := messages.Rollback{Tx: c.Tx, Reason: c.Reason, Delay: c.Delay, Release: c.Release, GiveUp: c.GiveUp}
	reply, err := cli.Ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (messages.Reply, error) {
		return messages.Reply{}, client.New(conn, string(c.As), g.ClientOptions()...).Rollback(ctx, rollback)
	})
	if err != nil {
		return err
	}
	return cli.Show(g, reply, "Rolled back.")
}
