package backup

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/stored"
)

type backupCommand struct {
	File      string      `arg:"" help:"The file to make, which must not exist, or - for standard output."`
	From      stored.Flag `embed:""`
	NoHistory bool        `help:"Start at the latest snapshot. All live state is still there."`
}

func (*backupCommand) Help() string {
	return `The backup has every commit that was acknowledged before the command started, and the broker goes on
meanwhile. It does not hold your own JetStream streams, such as those of sources and sinks.

Example:

  parley backup monday.parley
  parley backup monday.parley --data /var/lib/parley --no-history
  parley backup - | gzip > monday.parley.gz`
}

func (c *backupCommand) Run(ctx context.Context, g *cli.Globals) error {
	if c.File == input.Stdin {
		return c.toStandardOutput(ctx, g)
	}
	return c.From.WithStore(ctx, g, func(s *store.Store) error {
		progress, erase := g.ShowProgress("Copying")
		s.Progress = progress
		extent, err := s.Backup(ctx, c.File, !c.NoHistory)
		erase()
		if err != nil {
			return err
		}
		holds := fmt.Sprintf("%s holds %s.", c.File, stored.DescribeExtent(extent))
		return cli.Show(g, extent, holds, "Your own JetStream streams are not in it.")
	})
}

// toStandardOutput prints nothing but the backup.
func (c *backupCommand) toStandardOutput(ctx context.Context, g *cli.Globals) error {
	if cli.IsTerminal(g.Stdout) {
		return errors.New("standard output is a terminal: send the backup to a file or a pipe, or name a file")
	}
	return c.From.WithStore(ctx, g, func(s *store.Store) error {
		progress, erase := g.ShowProgress("Copying")
		defer erase()
		s.Progress = progress
		_, err := s.BackupTo(ctx, g.Stdout, !c.NoHistory)
		if err == nil {
			err = g.SyncOutput()
		}
		if errors.Is(err, syscall.ENOSPC) {
			return fmt.Errorf("%w where standard output goes: %w", store.ErrDiskFull, err)
		}
		return err
	})
}
