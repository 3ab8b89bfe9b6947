package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/catalogfile"
)

// brokerChanges is what apply --everywhere prints for each broker.
type brokerChanges struct {
	Broker string `json:"broker"`
	*messages.CatalogChanges
	err error
}

// applyEverywhere changes no broker if one refuses the catalog. One that is away holds up no other.
func (c *applyCommand) applyEverywhere(ctx context.Context, g *globals, file *catalogfile.File) error {
	brokers := brokersIn(&file.Catalog, g.Broker)
	outcomes := applyAt(ctx, g, brokers, file, true)
	for _, tried := range outcomes {
		isAway := errors.Is(tried.err, errNoBroker) || errors.Is(tried.err, messages.Timeout)
		if tried.err != nil && !isAway {
			return fmt.Errorf("no broker was changed, since at broker %s: %w", tried.Broker, tried.err)
		}
	}
	if !c.DryRun {
		outcomes = applyAt(ctx, g, brokers, file, false)
	}
	if !g.JSON {
		noteKeywordSlips(file.Catalog.MessageTypes)
	}
	var failures []error
	for _, outcome := range outcomes {
		failures = append(failures, outcome.show(g, c.DryRun))
	}
	return errors.Join(failures...)
}

func (o brokerChanges) show(g *globals, dryRun bool) error {
	if o.err != nil {
		return fmt.Errorf("broker %s still needs the catalog: %w", o.Broker, o.err)
	}
	lines, err := describeChanges(o.CatalogChanges, dryRun)
	if err != nil {
		return err
	}
	// Brokers that had one catalog have the same changes, which would fill the screen.
	if o.Broker != g.Broker {
		lines = lines[len(lines)-1:]
	} else {
		lines = slices.Concat(o.Notes, lines)
	}
	lines[len(lines)-1] = "Broker " + o.Broker + ": " + lines[len(lines)-1]
	return show(g, o, lines...)
}

func applyAt(ctx context.Context, g *globals, brokers []string, file *catalogfile.File, dryRun bool) []brokerChanges {
	outcomes := make([]brokerChanges, len(brokers))
	var applying sync.WaitGroup
	for i, broker := range brokers {
		applying.Go(func() {
			applied, err := applyFile(ctx, g.at(broker), file, dryRun)
			outcomes[i] = brokerChanges{broker, applied, err}
		})
	}
	applying.Wait()
	return outcomes
}

// brokersIn returns the one entered, and then those that run a part of a catalog.
func brokersIn(catalog *messages.Catalog, entered string) []string {
	var named []string
	for _, service := range catalog.Services {
		named = append(named, service.Brokers...)
		if service.Accept != nil {
			named = append(named, service.Accept.Brokers...)
		}
	}
	for _, source := range catalog.Sources {
		named = append(named, source.Broker)
	}
	for _, schedule := range catalog.Schedules {
		named = append(named, schedule.Broker)
	}
	// The broker entered refuses a name that is not valid, with its place in the file.
	named = slices.DeleteFunc(named, func(name string) bool {
		return name == entered || messages.CheckBrokerName(name) != nil
	})
	slices.Sort(named)
	return append([]string{entered}, slices.Compact(named)...)
}
