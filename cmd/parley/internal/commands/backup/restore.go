package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/cmd/parley/internal/stored"
)

type restoreCommand struct {
	File string         `arg:"" help:"A file that backup made, or - for standard input."`
	Data input.NonEmpty `required:"" placeholder:"DIR" help:"The data directory to make. It must not hold a journal."`
}

func (*restoreCommand) Help() string {
	return `Whatever was committed after the backup is not there, so messages that were handled since come again. No
broker starts on a restore that was cut off; run it again.

Example:

  parley restore monday.parley --data /var/lib/parley`
}

func (c *restoreCommand) Run(ctx context.Context, g *cli.Globals) (err error) {
	backup, err := stored.Open(ctx, c.File)
	if err != nil {
		return stored.Explain(err, c.File)
	}
	defer func() { err = errors.Join(err, backup.Close()) }()
	progress, erase := g.ShowProgress("Restoring")
	backup.Progress = progress
	extent, err := backup.Restore(ctx, string(c.Data))
	erase()
	if err != nil {
		return stored.Explain(err, c.File)
	}
	holds := fmt.Sprintf("%s holds %s.", string(c.Data), stored.DescribeExtent(extent))
	return cli.Show(g, extent, holds, display.Step("Start it", serveAgain(string(c.Data), extent.Broker)))
}

func serveAgain(data, broker string) string {
	return cli.SuggestFor(broker, "", "serve "+shell.Flag("--data", data))
}
