package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
)

type restoreCommand struct {
	File string `arg:"" help:"A file that backup made."`
	Data string `required:"" placeholder:"DIR" help:"The data directory to make. It must not hold a journal."`
}

func (*restoreCommand) Help() string {
	return `Whatever was committed after the backup is not there, so messages that were handled since come again. No broker starts on a restore that was cut off; run it again.

Example:

  parley restore monday.parley --data /var/lib/parley`
}

func (c *restoreCommand) Run(ctx context.Context, g *globals) (err error) {
	backup, err := store.Open(ctx, c.File)
	if err != nil {
		return explainStore(err, c.File)
	}
	defer func() { err = errors.Join(err, backup.Close()) }()
	progress, erase := showProgress("Restoring")
	backup.Progress = progress
	extent, err := backup.Restore(ctx, c.Data)
	if erase(); err != nil {
		return explainStore(err, c.File)
	}
	return show(g, extent, fmt.Sprintf("%s holds %s.", c.Data, describeExtent(extent)), step("Start it", serveAgain(c.Data, extent.Broker)))
}

func serveAgain(data, broker string) string {
	command := "parley serve " + option("--data", data)
	if broker != messages.DefaultBroker {
		command += " " + option("--broker", broker)
	}
	return command
}
