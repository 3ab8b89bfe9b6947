package operate

import (
	"context"
	"errors"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func (c *skipCommand) validateRoute() error {
	others := c.Sink + c.Message + c.Groups.Group + c.Groups.Prefix + c.Groups.Reason
	if !c.Groups.All || c.Service != "" || others != "" || c.Stuck.Status != "" {
		return errors.New("--route needs --all, and goes only with that and --dry-run")
	}
	return cli.Usage(messages.CheckBrokerName(string(c.Route)))
}

func (c *skipCommand) giveUpRoute(ctx context.Context, g *cli.Globals) error {
	request := messages.Skip{GroupFilter: c.Groups.filter(""), Route: string(c.Route)}
	affected, err := cli.AskAdmin(ctx, g, (*client.Admin).Skip, request)
	if err != nil {
		return err
	}
	waiting := display.Counted(affected.Count, "waiting item")
	if c.Groups.DryRun {
		return cli.Show(g, affected,
			"Dry run: would give up "+waiting+" for broker "+request.Route+", and fail the dialogs with it.")
	}
	return cli.Show(g, affected, "Gave up "+waiting+" for broker "+request.Route+". The dialogs with it fail.",
		display.Step("Dead letters", g.Suggest("dead list", "", "--cause undelivered")))
}
