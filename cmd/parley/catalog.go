package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
	"github.com/parley/parley/messages/client"
)

type catalogCommand struct{}

func (*catalogCommand) Help() string {
	return `Prints YAML with the defaults filled in, which apply reads back.

Example:

  parley catalog > catalog.yaml`
}

func askCatalog(ctx context.Context, g *globals) (*messages.Catalog, error) {
	return ask(ctx, g, func(ctx context.Context, conn *nats.Conn) (*messages.Catalog, error) {
		return client.NewAdmin(conn, g.clientOptions()...).Catalog(ctx)
	})
}

func (*catalogCommand) Run(ctx context.Context, g *globals) error {
	catalog, err := askCatalog(ctx, g)
	if err != nil {
		return err
	}
	text, err := catalogfile.Format(catalog)
	if err != nil {
		return fmt.Errorf("write the catalog as YAML: %w", err)
	}
	return show(g, catalog, strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")...)
}
