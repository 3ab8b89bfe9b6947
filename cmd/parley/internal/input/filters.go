package input

import (
	"strings"

	"github.com/parley/parley/messages"
)

// GroupArguments name one group.
type GroupArguments struct {
	Service string `arg:"" predictor:"service" help:"The service that has the group."`
	Group   string `arg:"" predictor:"group" help:"The group's name."`
}

// StatusFlag picks groups by their status.
type StatusFlag struct {
	Status messages.GroupStatus `enum:",idle,ready,limited,locked,retrying,parked" default:"" placeholder:"STATUS" help:"Only groups that are idle, ready, limited, locked, retrying or parked."`
}

// DialogFlags pick the endpoints that pass all of them.
type DialogFlags struct {
	Group     NonEmpty                `placeholder:"GROUP" predictor:"group" help:"Only those in this group."`
	Dialog    NonEmpty                `placeholder:"ID" help:"Only the endpoints of this dialog; the ~ may be left out."`
	Peer      NonEmpty                `placeholder:"SERVICE" predictor:"service" help:"Only those whose other side is this service."`
	Status    messages.EndpointStatus `enum:",open,peer_ended,error" default:"" placeholder:"STATUS" help:"Only those that are open, peer_ended or error."`
	HalfEnded bool                    `help:"Only those whose dialog has failed or was ended by the other side; they may have unread messages."`
	OlderThan messages.Duration       `placeholder:"DURATION" help:"Only those that have had their status for this long."`
}

// Query asks for a page of the service's endpoints that pass.
func (f *DialogFlags) Query(service string, page messages.Page) messages.DialogsQuery {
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
