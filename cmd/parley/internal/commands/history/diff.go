package history

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/stored"
)

type diffCommand struct {
	A      stored.When   `arg:"" help:"A position, a time, or a time ago such as 10m."`
	B      stored.When   `arg:"" optional:"" help:"Another (default: now)."`
	Filter historyFilter `embed:""`
	From   stored.Flag   `embed:""`
}

func (*diffCommand) Help() string {
	return `Lists the states, keys, dialogs, timers, messages and dead letters that came (+), went (-) or changed
(both) between two moments.

Example:

  parley diff 1040 1042
  parley diff 10m --service orders`
}

func (c *diffCommand) Run(ctx context.Context, g *cli.Globals) error {
	if err := c.Filter.turnTo(ctx, g, c.From); err != nil {
		return err
	}
	compare := func(ctx context.Context, history *replay.History) (*replay.Diff, error) {
		return history.Diff(ctx, c.A.At, c.B.At, c.Filter.filter())
	}
	diff, err := stored.AskHistory(ctx, g, c.From, compare)
	if err != nil {
		return err
	}
	lines := []string{"--- " + stored.DescribePoint(diff.From), "+++ " + stored.DescribePoint(diff.To)}
	place := ""
	for _, change := range diff.Changes {
		if change.Place != place {
			place = change.Place
			lines = append(lines, change.Place+":")
		}
		if change.Before != nil {
			lines = append(lines, fmt.Sprintf("- %s: %s", change.What, change.Before.Text))
		}
		if change.After != nil {
			lines = append(lines, fmt.Sprintf("+ %s: %s", change.What, change.After.Text))
		}
	}
	if len(diff.Changes) == 0 {
		lines = append(lines, "No difference.")
	}
	return cli.Show(g, diff, lines...)
}
