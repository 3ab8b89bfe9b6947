package state

import (
	"context"
	"errors"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type stateListCommand struct {
	As     cli.CallerName `placeholder:"NAME" predictor:"service" help:"The caller whose keys to list."`
	Global bool           `help:"List the scope that all callers share."`
	Prefix string         `placeholder:"TEXT" help:"Only keys that start with this."`
	Paging cli.PageFlags  `embed:""`
}

func (*stateListCommand) Help() string {
	return `Secret values are masked. Long ones are cut, except with --json.

Example:

  parley state list --as billing --prefix order/`
}

func (c *stateListCommand) Validate() error {
	if c.As == "" && !c.Global {
		return errors.New("say whose keys: give --as or --global")
	}
	return nil
}

func (c *stateListCommand) Run(ctx context.Context, g *cli.Globals) error {
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Keys, error) {
		return admin.Keys(ctx, messages.KeysQuery{Name: string(c.As), Global: c.Global, Prefix: c.Prefix, Page: page})
	}
	return cli.ShowPages(ctx, g, c.Paging, "No keys.", fetch, display.Keys)
}
