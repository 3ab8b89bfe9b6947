package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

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
func changeEverywhere(g *globals, brokers []string, dryRun bool,
	change func(at *globals, dryRun bool) (*messages.CatalogChanges, error),
) ([]brokerAnswer[*messages.CatalogChanges], error) {
	tries := askEach(g, brokers, func(at *globals) (*messages.CatalogChanges, error) { return change(at, true) })
	for _, tried := range tries {
		if tried.err != nil && !isAway(tried.err) {
			return nil, fmt.Errorf("no broker was changed, since at broker %s: %w", tried.broker, tried.err)
		}
	}
	if dryRun {
		return tries, nil
	}
	return askEach(g, brokers, func(at *globals) (*messages.CatalogChanges, error) { return change(at, false) }), nil
}

// showBrokerChanges prints one broker's changes, and then the remarks on them.
func showBrokerChanges(g *globals, changes brokerChanges, dryRun bool, remarks ...string) error {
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
	return show(g, changes, append(lines, remarks...)...)
}

func (c *applyCommand) applyEverywhere(ctx context.Context, g *globals, file *catalogfile.File) error {
	apply := func(at *globals, dryRun bool) (*messages.CatalogChanges, error) {
		return applyFile(ctx, at, file, dryRun)
	}
	outcomes, err := changeEverywhere(g, brokersIn(&file.Catalog, g.Broker), c.DryRun, apply)
	if err != nil {
		return err
	}
	if !g.JSON {
		noteKeywordSlips(file.Catalog.MessageTypes)
	}
	var failures []error
	for _, outcome := range outcomes {
		if outcome.err != nil {
			failures = append(failures, fmt.Errorf("broker %s still needs the catalog: %w", outcome.broker, outcome.err))
			continue
		}
		failures = append(failures, showBrokerChanges(g, brokerChanges{outcome.broker, outcome.reply}, c.DryRun))
	}
	return errors.Join(failures...)
}

func (c *dropCommand) dropEverywhere(ctx context.Context, g *globals) error {
	catalog, err := askCatalog(ctx, g)
	if err != nil {
		return err
	}
	drop := func(at *globals, dryRun bool) (*messages.CatalogChanges, error) {
		dropped, err := askAdmin(ctx, at, (*client.Admin).Drop, c.request(dryRun))
		// The broker entered must have it, so that a slip in the name is an error.
		if at.Broker != g.Broker && isUndeclared(err) {
			return &messages.CatalogChanges{Changes: []messages.CatalogChange{}}, nil
		}
		return dropped, err
	}
	outcomes, err := changeEverywhere(g, brokersIn(catalog, g.Broker), c.DryRun, drop)
	if err != nil {
		return err
	}
	var failures []error
	for _, outcome := range outcomes {
		if outcome.err != nil {
			const text = "broker %s may still have it, so drop it there with %s: %w"
			failures = append(failures, fmt.Errorf(text, outcome.broker, option("--broker", outcome.broker), outcome.err))
			continue
		}
		dropped := brokerChanges{outcome.broker, outcome.reply}
		var held []string
		if dropped.Endpoints+dropped.Messages+dropped.States > 0 {
			held = c.describeHeld(g.at(outcome.broker), outcome.reply)
		}
		failures = append(failures, showBrokerChanges(g, dropped, c.DryRun, held...))
	}
	return errors.Join(failures...)
}

func isUndeclared(err error) bool {
	return errors.Is(err, messages.NotFound) || errors.Is(err, messages.UnknownService) ||
		errors.Is(err, messages.UnknownContract)
}
