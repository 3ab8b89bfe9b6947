package backup

import (
	"context"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type trimCommand struct {
	DryRun bool `help:"Only show what would be given up, and what could not be reached."`
}

func (*trimCommand) Help() string {
	return `First delete the data: consume or end the messages, remove the keys and the groups' state, and delete
the dead letters. Live state stays, and the broker goes on meanwhile. Nothing before the trim can be shown, traced
or forked again.

It waits for a backup that is under way, and for every node, up to an hour beyond --timeout. It exits with 1 if a
node could not be reached.

Example:

  parley trim --dry-run
  parley trim`
}

func (c *trimCommand) Run(ctx context.Context, g *cli.Globals) error {
	conn, err := g.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	wait := messages.Duration(messages.MaxTrimTime)
	if c.DryRun {
		wait = 0
	}
	trimmed, err := cli.Within(ctx, g, conn, wait, func(ctx context.Context) (*messages.Trimmed, error) {
		return client.NewAdmin(conn, g.ClientOptions()...).Trim(ctx, messages.Trim{DryRun: c.DryRun})
	})
	if err != nil {
		return err
	}

	outcome := "Gave up %s of history, which now starts at position %d."
	if c.DryRun {
		outcome = "Would give up %s of history, which would then start at position %d."
	}
	lines := []string{fmt.Sprintf(outcome, input.ByteSize(trimmed.Bytes), trimmed.Position)}
	missed := 0
	for _, place := range trimmed.Unreached {
		lines = append(lines, "NOT REACHED: "+place.Reason+".")
		if place.Kind == messages.UnreachedNode {
			missed++
		}
	}
	err = cli.Show(g, trimmed, append(lines, "A trim leaves backups, forks and logs as they are.")...)
	if err == nil && missed > 0 && !c.DryRun {
		return fmt.Errorf("deleted data may remain on %s", display.Counted(missed, "node"))
	}
	return err
}
