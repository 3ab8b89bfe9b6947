package main

import (
	"context"
	"errors"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func (c *skipCommand) validateRoute() error {
	others := c.Sink + c.Message + c.Groups.Group + c.Groups.Prefix + c.Groups.Reason
	if !c.Groups.All || c.Service != "" || others != "" || c.Stuck.Status != "" {
		return errors.New("--route needs --all, and goes only with that and --dry-run")
	}
	return usage(messages.CheckBrokerName(string(c.Route)))
}

func (c *skipCommand) giveUpRoute(ctx context.Context, g *globals) error {
	request := messages.Skip{GroupFilter: c.Groups.filter(""), Route: string(c.Route)}
	affected, err := askAdmin(ctx, g, (*client.Admin).Skip, request)
	if err != nil {
		return err
	}
	waiting := counted(affected.Count, "waiting item")
	if c.Groups.DryRun {
		return show(g, affected,
			"Dry run: would give up "+waiting+" for broker "+request.Route+", and fail the dialogs with it.")
	}
	return show(g, affected, "Gave up "+waiting+" for broker "+request.Route+". The dialogs with it fail.",
		step("Dead letters", g.suggest("dead list", "", "--cause undelivered")))
}
