package serve

import (
	"context"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type handoverCommand struct {
	To input.NonEmpty `arg:"" optional:"" help:"The node to lead (default: the standby with the least lag)."`
}

func (*handoverCommand) Help() string {
	return `Open transactions roll back and count no attempt. Stopping a leader with SIGTERM hands over too.

Example:

  parley handover n2`
}

func (c *handoverCommand) Run(ctx context.Context, g *cli.Globals) error {
	outcome, err := cli.AskAdmin(ctx, g, (*client.Admin).Handover, messages.Handover{To: string(c.To)})
	if err != nil {
		return err
	}
	return cli.Show(g, outcome, fmt.Sprintf("Node %s leads, at epoch %d.", outcome.To, outcome.Epoch))
}
