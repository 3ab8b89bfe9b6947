package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/goccy/go-json/jsontext"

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

func (c *applyCommand) Run(ctx context.Context, g *globals) error {
	content, err := readInput(ctx, c.File)
	if err != nil {
		return err
	}
	file, err := catalogfile.Parse(inputName(c.File), content)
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
		noteKeywordSlips(file.Catalog.MessageTypes)
		for _, text := range applied.Notes {
			note("%s", text)
		}
	}
	lines, err := describeChanges(applied, c.DryRun)
	if err != nil {
		return err
	}
	return show(g, applied, append(lines, c.adviseOnSchedules(g, applied)...)...)
}

func applyFile(ctx context.Context, g *globals, file *catalogfile.File, dryRun bool) (*messages.CatalogChanges, error) {
	applied, err := askAdmin(ctx, g, (*client.Admin).Apply, messages.Apply{Catalog: file.Catalog, DryRun: dryRun})
	if _, refused := errors.AsType[*messages.Error](err); refused {
		return nil, file.Locate(err)
	}
	return applied, err
}

// adviseOnSchedules points to the ticks, since a cron line can be valid and still not what was meant.
func (c *applyCommand) adviseOnSchedules(g *globals, applied *messages.CatalogChanges) []string {
	for _, change := range applied.Changes {
		if change.Kind == messages.KindSchedule && !c.DryRun {
			return []string{step("The next ticks", g.suggest("schedules", ""))}
		}
	}
	return nil
}

// describeChanges gives a diff of each changed object, and a closing line.
func describeChanges(applied *messages.CatalogChanges, dryRun bool) ([]string, error) {
	var lines []string
	for _, change := range applied.Changes {
		diff, err := diffLines(change.Before, change.After)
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
	switch count := counted(len(applied.Changes), "change"); {
	case len(applied.Changes) == 0:
		return []string{"No changes."}, nil
	case dryRun:
		return append(lines, fmt.Sprintf("Dry run: %s, not applied.", count)), nil
	default:
		return append(lines, fmt.Sprintf("Applied %s at position %d.", count, applied.Position)), nil
	}
}

func diffLines(before, after messages.JSON) ([]string, error) {
	var texts [2]string
	for i, object := range []messages.JSON{before.Clone(), after.Clone()} {
		if object != nil {
			if err := object.Indent(jsontext.WithIndent("  ")); err != nil {
				return nil, err
			}
			texts[i] = string(object) + "\n"
		}
	}
	diff, err := udiff.ToUnifiedDiff("", "", texts[0], udiff.Lines(texts[0], texts[1]), udiff.DefaultContextLines)
	if err != nil {
		return nil, err
	}
	marks := map[udiff.OpKind]string{udiff.Delete: "  - ", udiff.Insert: "  + ", udiff.Equal: "    "}
	var lines []string
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, "    ...")
		}
		for _, line := range hunk.Lines {
			lines = append(lines, marks[line.Kind]+strings.TrimSuffix(line.Content, "\n"))
		}
	}
	return lines, nil
}
