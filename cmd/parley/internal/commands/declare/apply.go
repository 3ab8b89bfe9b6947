package declare

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
	"github.com/parley/parley/messages/client"
)

type applyCommand struct {
	File   string `arg:"" help:"The catalog, in YAML or JSON; - reads standard input."`
	DryRun bool   `help:"Only show what would change."`

	Everywhere bool `help:"Apply it to every broker that it names too, once all have found it valid."`
}

func (*applyCommand) Help() string {
	return `Creates or replaces the objects that the file names, all or nothing, and removes none.

Example:

  parley apply catalog.yaml --dry-run
  parley apply catalog.yaml --broker hq --everywhere
  echo 'services: {orders: {}, shop: {}}' | parley apply -`
}

func (c *applyCommand) Run(ctx context.Context, g *cli.Globals) error {
	content, err := input.Read(ctx, c.File)
	if err != nil {
		return err
	}
	file, err := catalogfile.Parse(input.Name(c.File), content)
	if err != nil {
		return err
	}
	if c.Everywhere {
		return c.applyEverywhere(ctx, g, file)
	}
	applied, err := applyFile(ctx, g, file, c.DryRun)
	if err != nil {
		return err
	}
	if !g.JSON {
		noteKeywordTypos(g, file.Catalog.MessageTypes)
		for _, text := range applied.Notes {
			g.Note("%s", text)
		}
	}
	lines, err := describeChanges(applied, c.DryRun)
	if err != nil {
		return err
	}
	return cli.Show(g, applied, append(lines, c.adviseOnSchedules(g, applied)...)...)
}

func applyFile(
	ctx context.Context, g *cli.Globals, file *catalogfile.File, dryRun bool,
) (*messages.CatalogChanges, error) {
	applied, err := cli.AskAdmin(ctx, g, (*client.Admin).Apply, messages.Apply{Catalog: file.Catalog, DryRun: dryRun})
	if _, refused := errors.AsType[*messages.Error](err); refused {
		return nil, file.Locate(err)
	}
	return applied, err
}

// adviseOnSchedules points to the ticks, since a cron line can be valid and still not what was meant.
func (c *applyCommand) adviseOnSchedules(g *cli.Globals, applied *messages.CatalogChanges) []string {
	for _, change := range applied.Changes {
		if change.Kind == messages.KindSchedule && !c.DryRun {
			return []string{display.Step("The next ticks", g.Suggest("schedules", ""))}
		}
	}
	return nil
}

// describeChanges gives a diff of each changed object, and a closing line.
func describeChanges(applied *messages.CatalogChanges, dryRun bool) ([]string, error) {
	var lines []string
	for _, change := range applied.Changes {
		diff, err := display.Diff(change.Before, change.After)
		if err != nil {
			return nil, fmt.Errorf("compare %s %s: %w", change.Kind, change.Name, err)
		}
		mark := "~"
		switch {
		case change.Before == nil:
			mark = "+"
		case change.After == nil:
			mark = "-"
		}
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s", mark, change.Kind, change.Name)))
		lines = append(lines, diff...)
	}
	switch count := display.Counted(len(applied.Changes), "change"); {
	case len(applied.Changes) == 0:
		return []string{"No changes."}, nil
	case dryRun:
		return append(lines, fmt.Sprintf("Dry run: %s, not applied.", count)), nil
	default:
		return append(lines, fmt.Sprintf("Applied %s at position %d.", count, applied.Position)), nil
	}
}
