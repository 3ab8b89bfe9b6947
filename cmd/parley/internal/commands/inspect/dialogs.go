package inspect

import (
	"context"
	"slices"
	"strconv"

	"github.com/parley/parley/cmd/parley/internal/cli"
	"github.com/parley/parley/cmd/parley/internal/display"
	"github.com/parley/parley/cmd/parley/internal/input"
	"github.com/parley/parley/cmd/parley/internal/shell"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type dialogsCommand struct {
	Service input.NonEmpty    `arg:"" optional:"" predictor:"service" help:"Only this service's endpoints."`
	Filter  input.DialogFlags `embed:""`
	Paging  cli.PageFlags     `embed:""`
}

func (*dialogsCommand) Help() string {
	return `Lists each endpoint of a dialog on a row of its own, oldest dialog first.

Example:

  parley dialogs orders --half-ended --older-than 1h
  parley dialogs --dialog d7`
}

func (c *dialogsCommand) Run(ctx context.Context, g *cli.Globals) error {
	if c.Service == "" {
		if err := cli.NoteOtherBrokers(ctx, g, cli.ServiceAdvice); err != nil {
			return err
		}
	}
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Dialogs, error) {
		return admin.Dialogs(ctx, c.Filter.Query(string(c.Service), page))
	}
	return cli.ShowPages(ctx, g, c.Paging, "No dialogs.", fetch, func(page *messages.Dialogs) []string {
		header := []string{
			"DIALOG", "SERVICE", "HANDLE", "GROUP", "ROLE",
			"PEER", "STATUS", "WAITING",
			"SINCE", "EXPIRES", "TIMER",
			"LABEL",
		}
		lines := display.TableOf(page.Endpoints, header, func(side *messages.PlacedEndpoint) []string {
			return []string{
				side.Dialog, side.Service, side.Handle, side.Group, string(side.Role),
				peerOf(side), string(side.Status), strconv.Itoa(side.Waiting),
				display.Moment(side.Since), display.Moment(side.ExpiresAt), display.Moment(side.TimerAt),
				messages.Clip(side.Label, display.CellBytes),
			}
		})
		// A side with unread messages needs a reader, and ending it would make them dead letters.
		forgotten := func(side messages.PlacedEndpoint) bool {
			return side.Status != messages.EndpointOpen && side.Waiting == 0
		}
		if i := slices.IndexFunc(page.Endpoints, forgotten); i >= 0 {
			side := page.Endpoints[i]
			finding := "Dialog " + side.Dialog + " only waits for " + messages.Quote(side.Service) + " to end its side."
			lines = append(lines, "", finding,
				display.Step("End it", g.Suggest("dialog end", side.Handle, shell.Flag("--as", side.Service))))
		}
		return lines
	})
}

func peerOf(side *messages.PlacedEndpoint) string {
	if side.PeerBroker == "" {
		return side.Peer
	}
	return side.Peer + " at " + side.PeerBroker
}
