package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type stateListCommand struct {
	As     callerName `placeholder:"NAME" predictor:"service" help:"The caller whose keys to list."`
	Global bool       `help:"List the scope that all callers share."`
	Prefix string     `placeholder:"TEXT" help:"Only keys that start with this."`
	Paging pageFlags  `embed:""`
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

func (c *stateListCommand) Run(ctx context.Context, g *globals) error {
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Keys, error) {
		return admin.Keys(ctx, messages.KeysQuery{Name: string(c.As), Global: c.Global, Prefix: c.Prefix, Page: page})
	}
	return showPages(ctx, g, c.Paging, "No keys.", fetch, describeKeys)
}

func describeKeys(page *messages.Keys) []string {
	header := []string{"KEY", "VERSION", "EXPIRES", "VALUE"}
	showsBroker := slices.ContainsFunc(page.Keys, func(key messages.Key) bool { return key.Broker != "" })
	if showsBroker {
		header = slices.Insert(header, 1, "BROKER")
	}
	return tableOf(page.Keys, header, func(key *messages.Key) []string {
		value := messages.Clip(string(key.Value), cellBytes)
		if key.Secret {
			value = replay.Masked
		} else if key.TooLarge {
			value = "(" + beyondPayload + ")"
		}
		row := []string{key.Key, strconv.FormatUint(key.Version, 10), cmp.Or(moment(key.ExpiresAt), "never"), value}
		if showsBroker {
			row = slices.Insert(row, 1, cmp.Or(key.Broker, "(this one)"))
		}
		return row
	})
}
