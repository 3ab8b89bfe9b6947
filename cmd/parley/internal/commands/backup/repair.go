package backup

import (
	"context"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/cmd/parley/internal/stored"
)

type repairCommand struct {
	Data   input.NonEmpty `required:"" placeholder:"DIR" help:"The data directory of a stopped broker."`
	DryRun bool           `help:"Only tell what would be kept and lost."`
}

func (*repairCommand) Help() string {
	return `It keeps the last unbroken stretch of history, and says which commits are lost. The store as it was
stays in the data directory, under damaged-TIME. It needs free room for twice the store. A repair that was cut off
can be run again.

Example:

  parley repair --data /var/lib/parley --dry-run
  parley repair --data /var/lib/parley`
}

func (c *repairCommand) Run(ctx context.Context, g *cli.Globals) error {
	progress, erase := g.ShowProgress("Repairing")
	repaired, err := store.Repair(ctx, string(c.Data), store.RepairOptions{DryRun: c.DryRun, Progress: progress})
	erase()
	if err != nil {
		return stored.Explain(err, string(c.Data))
	}
	lines := describeFindings(repaired.Findings)
	switch {
	case len(repaired.Problems) == 0:
		lines = append(lines, "Nothing was changed.")
	case c.DryRun:
		repair := "parley repair " + shell.Flag("--data", string(c.Data))
		lines = append(lines, "Nothing was changed.", display.Step("Repair it", repair))
	default:
		serve := serveAgain(string(c.Data), repaired.Broker)
		lines = append(lines, "Repaired. The store as it was is in "+repaired.Copy, display.Step("Start it", serve))
	}
	return cli.Show(g, repaired, lines...)
}
