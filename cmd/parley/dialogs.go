package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// dialogFlags pick the endpoints that pass all of them.
type dialogFlags struct {
	Group     nonEmpty                `placeholder:"GROUP" predictor:"group" help:"Only those in this group."`
	Dialog    nonEmpty                `placeholder:"ID" help:"Only the endpoints of this dialog; the ~ may be left out."`
	Peer      nonEmpty                `placeholder:"SERVICE" predictor:"service" help:"Only those whose other side is this service."`
	Status    messages.EndpointStatus `enum:",open,peer_ended,error" default:"" placeholder:"STATUS" help:"Only those that are open, peer_ended or error."`
	HalfEnded bool                    `help:"Only those whose dialog has failed or was ended by the other side; they may have unread messages."`
	OlderThan messages.Duration       `placeholder:"DURATION" help:"Only those that have had their status for this long."`
}

func (f *dialogFlags) query(service string, page messages.Page) messages.DialogsQuery {
	dialog := string(f.Dialog)
	// The ~ may be left out, since a shell would expand it.
	if dialog != "" && !strings.HasPrefix(dialog, messages.GeneratedPrefix) {
		dialog = messages.GeneratedPrefix + dialog
	}
	return messages.DialogsQuery{
		Service: service, Group: string(f.Group), Dialog: dialog, Peer: string(f.Peer), Status: f.Status,
		HalfEnded: f.HalfEnded, OlderThan: f.OlderThan, Page: page,
	}
}

type dialogsCommand struct {
	Service nonEmpty    `arg:"" optional:"" predictor:"service" help:"Only this service's endpoints."`
	Filter  dialogFlags `embed:""`
	Paging  pageFlags   `embed:""`
}

func (*dialogsCommand) Help() string {
	return `Lists each endpoint of a dialog on a row of its own, oldest dialog first.

Example:

  parley dialogs orders --half-ended --older-than 1h
  parley dialogs --dialog d7`
}

func (c *dialogsCommand) Run(ctx context.Context, g *globals) error {
	if c.Service == "" {
		if err := noteOtherBrokers(ctx, g, serviceAdvice); err != nil {
			return err
		}
	}
	fetch := func(admin *client.Admin, ctx context.Context, page messages.Page) (*messages.Dialogs, error) {
		return admin.Dialogs(ctx, c.Filter.query(string(c.Service), page))
	}
	return showPages(ctx, g, c.Paging, "No dialogs.", fetch, func(page *messages.Dialogs) []string {
		header := []string{"DIALOG", "SERVICE", "HANDLE", "GROUP", "ROLE", "PEER", "STATUS", "WAITING", "SINCE", "EXPIRES", "TIMER", "LABEL"}
		lines := tableOf(page.Endpoints, header, func(side *messages.PlacedEndpoint) []string {
			return []string{
				side.Dialog, side.Service, side.Handle, side.Group, string(side.Role),
				peerOf(side), string(side.Status), strconv.Itoa(side.Waiting),
				moment(side.Since), moment(side.ExpiresAt), moment(side.TimerAt), messages.Clip(side.Label, cellBytes),
			}
		})
		// A side with unread messages needs a reader, and ending it would make them dead letters.
		forgotten := func(side messages.PlacedEndpoint) bool {
			return side.Status != messages.EndpointOpen && side.Waiting == 0
		}
		if i := slices.IndexFunc(page.Endpoints, forgotten); i >= 0 {
			side := page.Endpoints[i]
			lines = append(lines, "", "Dialog "+side.Dialog+" only waits for "+messages.Quote(side.Service)+" to end its side.",
				step("End it", g.suggest("dialog end", side.Handle, option("--as", side.Service))))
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
