package declare

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
	"github.com/parley/parley/messages/client"
)

// brokerChanges is what --everywhere prints for each broker.
type brokerChanges struct {
	Broker string `json:"broker"`
	*messages.CatalogChanges
}

// changeEverywhere changes no broker's catalog if one refuses. One that is away holds up no other.
func changeEverywhere(g *cli.Globals, brokers []string, dryRun bool,
	change func(at *cli.Globals, dryRun bool) (*messages.CatalogChanges, error),
) ([]cli.BrokerAnswer[*messages.CatalogChanges], error) {
	tries := cli.AskEach(g, brokers, func(at *cli.Globals) (*messages.CatalogChanges, error) {
		return change(at, true)
	})
	for _, tried := range tries {
		if tried.Err != nil && !cli.IsAway(tried.Err) {
			return nil, fmt.Errorf("no broker was changed, since at broker %s: %w", tried.Broker, tried.Err)
		}
	}
	if dryRun {
		return tries, nil
	}
	outcomes := cli.AskEach(g, brokers, func(at *cli.Globals) (*messages.CatalogChanges, error) {
		return change(at, false)
	})
	return outcomes, nil
}

// showBrokerChanges prints one broker's changes, and then the remarks on them.
func showBrokerChanges(g *cli.Globals, changes brokerChanges, dryRun bool, remarks ...string) error {
	lines, err := describeChanges(changes.CatalogChanges, dryRun)
	if err != nil {
		return err
	}
	// Brokers that had one catalog have the same changes, which would fill the screen.
	if changes.Broker != g.Broker {
		lines = lines[len(lines)-1:]
	} else {
		lines = slices.Concat(changes.Notes, lines)
	}
	lines[len(lines)-1] = "Broker " + changes.Broker + ": " + lines[len(lines)-1]
	return cli.Show(g, changes, append(lines, remarks...)...)
}

func (c *applyCommand) applyEverywhere(ctx context.Context, g *cli.Globals, file *catalogfile.File) error {
	apply := func(at *cli.Globals, dryRun bool) (*messages.CatalogChanges, error) {
		return applyFile(ctx, at, file, dryRun)
	}
	outcomes, err := changeEverywhere(g, cli.BrokersIn(&file.Catalog, g.Broker), c.DryRun, apply)
	if err != nil {
		return err
	}
	if !g.JSON {
		noteKeywordTypos(g, file.Catalog.MessageTypes)
	}
	var failures []error
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			const text = "broker %s still needs the catalog: %w"
			failures = append(failures, fmt.Errorf(text, outcome.Broker, outcome.Err))
			continue
		}
		failures = append(failures, showBrokerChanges(g, brokerChanges{outcome.Broker, outcome.Reply}, c.DryRun))
	}
	return errors.Join(failures...)
}

func (c *dropCommand) dropEverywhere(ctx context.Context, g *cli.Globals) error {
	catalog, err := cli.AskCatalog(ctx, g)
	if err != nil {
		return err
	}
	drop := func(at *cli.Globals, dryRun bool) (*messages.CatalogChanges, error) {
		dropped, err := cli.AskAdmin(ctx, at, (*client.Admin).Drop, c.request(dryRun))
		// The broker entered must have it, so that a typo in the name is an error.
		if at.Broker != g.Broker && isUndeclared(err) {
			return &messages.CatalogChanges{Changes: []messages.CatalogChange{}}, nil
		}
		return dropped, err
	}
	outcomes, err := changeEverywhere(g, cli.BrokersIn(catalog, g.Broker), c.DryRun, drop)
	if err != nil {
		return err
	}
	var failures []error
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			const text = "broker %s may still have it, so drop it there with %s: %w"
			flag := shell.Flag("--broker", outcome.Broker)
			failures = append(failures, fmt.Errorf(text, outcome.Broker, flag, outcome.Err))
			continue
		}
		dropped := brokerChanges{outcome.Broker, outcome.Reply}
		var held []string
		if dropped.Endpoints+dropped.Messages+dropped.States > 0 {
			held = c.describeHeld(g.At(outcome.Broker), outcome.Reply)
		}
		failures = append(failures, showBrokerChanges(g, dropped, c.DryRun, held...))
	}
	return errors.Join(failures...)
}

func isUndeclared(err error) bool {
	return errors.Is(err, messages.NotFound) || errors.Is(err, messages.UnknownService) ||
		errors.Is(err, messages.UnknownContract)
}
