package replay

import (
	"fmt"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// The kinds of fact about routes.
const (
	// Routed is a message, an end or an error that has set out for another broker.
	Routed Kind = "routed"
	// RouteEmptied tells that the other broker has stored items, or that they were given up.
	RouteEmptied Kind = "route_emptied"
	// LinkChanged tells that another broker was met, or that the link with it broke.
	LinkChanged Kind = "link_changed"
)

func isAboutRoute(event *events.Event) bool {
	switch event.Fact.(type) {
	case *events.Event_RouteQueued, *events.Event_RouteRemoved, *events.Event_RouteAdvanced, *events.Event_LinkSet:
		return true
	}
	return false
}

// aboutRoute leaves out the receiver's cursor, since what arrived is told as it is for a local sender.
func (t describer) aboutRoute(f *Fact, event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_RouteQueued:
		t.routed(f, fact.RouteQueued)
	case *events.Event_RouteRemoved:
		removed := fact.RouteRemoved
		f.PeerBroker = removed.Route.Broker
		f.Peer = removed.Route.Service
		if removed.Abandoned {
			f.setText(RouteEmptied, "gave up what waited for %s, up to item %d", f.peerAtBroker(), removed.Through)
		} else {
			f.setText(RouteEmptied, "handed over to %s, up to item %d", f.peerAtBroker(), removed.Through)
		}
	case *events.Event_LinkSet:
		f.linkSet(fact.LinkSet)
	}
}

func (t describer) routed(f *Fact, queued *events.RouteQueued) {
	item := queued.Item
	f.Service = item.From
	f.Peer = queued.Route.Service
	f.PeerBroker = queued.Route.Broker
	f.Dialog = crossingOf(queued, t.broker).name()
	way := fmt.Sprintf("on %s to %s", f.Dialog, f.peerAtBroker())
	body := t.Body(queued.Body)
	switch {
	case item.Returned != nil:
		f.Reason = item.Returned.Reason
		f.setText(Routed, "sent a message back %s, with error %d: %s", way, item.Returned.Code, headline(f.Reason))
	case item.Message != nil:
		f.setText(Routed, "sent %s: %s", way, f.carry(item.Message, body))
	case len(body) > 0:
		f.Type = messages.TypeError
		f.JSON = body
		f.setText(Routed, "sent %s: %s", way, f.Content())
	default:
		f.Type = messages.TypeEnd
		f.setText(Routed, "sent %s: %s", way, f.Content())
	}
}

func (f *Fact) linkSet(link *events.LinkSet) {
	f.PeerBroker = link.Broker
	f.Reason = link.Broken
	switch {
	case link.Broken != "":
		f.setText(LinkChanged, "is failing its earlier dialogs with broker %s%s",
			quoteName(link.Broker), because(f.Reason))
	case link.Peer != 0:
		f.setText(LinkChanged, "is linked with broker %s", quoteName(link.Broker))
	}
}

func (f *Fact) peerAtBroker() string {
	return quoteName(f.Peer) + " at broker " + quoteName(f.PeerBroker)
}

// crossed adds the other broker to the words for a new side. A dialog that began there has a number of its
// own here, by which later entries know it.
func (f *Fact) crossed(endpoint *events.Endpoint) {
	if endpoint.Remote == nil {
		return
	}
	f.PeerBroker = endpoint.Remote.Broker
	f.Text += "; the other side is at broker " + quoteName(f.PeerBroker)
	if id := endpoint.DialogName(); id != f.Dialog {
		f.Text += ", and the dialog's id is " + id
	}
}

func describeRouting(cause *events.Cause) string {
	switch {
	case cause.Broker == "":
		return "the broker saw to its routes"
	case cause.Position == 0:
		return "word came from broker " + quoteName(cause.Broker)
	default:
		return fmt.Sprintf("%s sent from broker %s, at its position %d",
			quoteName(cause.Name), quoteName(cause.Broker), cause.Position)
	}
}
