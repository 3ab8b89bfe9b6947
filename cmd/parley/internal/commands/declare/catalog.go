package declare

import (
	"context"
	"fmt"
	"strings"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/messages/catalogfile"
)

type catalogCommand struct{}

func (*catalogCommand) Help() string {
	return `Prints YAML with the defaults filled in, which apply reads back.

Example:

  parley catalog > catalog.yaml`
}

func (*catalogCommand) Run(ctx context.Context, g *cli.Globals) error {
	catalog, err := cli.AskCatalog(ctx, g)
	if err != nil {
		return err
	}
	text, err := catalogfile.Format(catalog)
	if err != nil {
		return fmt.Errorf("write the catalog as YAML: %w", err)
	}
	return cli.Show(g, catalog, strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")...)
}
