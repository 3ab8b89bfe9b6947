package main

import (
	"context"
	"fmt"

	"github.com/parley/parley/actors/store"
)

type backupCommand struct {
	File      string    `arg:"" help:"The file to make. It must not exist."`
	From      storeFlag `embed:""`
	NoHistory bool      `help:"Start at the latest snapshot. All live state is still there."`
}

func (*backupCommand) Help() string {
	return `The backup has every commit that was acknowledged before the command started, and the broker goes on meanwhile. It does not hold your own JetStream streams, such as those of sources and sinks.

Example:

  parley backup monday.parley
  parley backup monday.parley --data /var/lib/parley --no-history`
}

func (c *backupCommand) Run(ctx context.Context, g *globals) error {
	return c.From.withStore(ctx, g, func(s *store.Store) error {
		progress, erase := showProgress("Copying")
		s.Progress = progress
		extent, err := s.Backup(ctx, c.File, !c.NoHistory)
		if erase(); err != nil {
			return err
		}
		return show(g, extent, fmt.Sprintf("%s holds %s.", c.File, describeExtent(extent)), "Your own JetStream streams are not in it.")
	})
}
