package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// The obstacles between brokers.
const (
	WaitsForRoute Obstacle = "waits_for_route"
	// IsElsewhere is a peer on a broker that could not be asked.
	IsElsewhere Obstacle = "elsewhere"
)

// peerPatience keeps a silent broker from using up the time for the rest of the answer.
const peerPatience = 3 * time.Second

var errSilentPeer = fmt.Errorf("no answer within %s", peerPatience)

// withBroker names the broker in an error, unless that is the one asked.
func withBroker(broker string, err error) error {
	if broker == "" {
		return err
	}
	return &client.BrokerError{Broker: broker, Err: err}
}

// locate returns the start of an explanation, at the broker that holds a group.
func (q *inquiry) locate(ctx context.Context, service, group string) (Finding, error) {
	at := Finding{Service: service, Group: group}
	admin, isLive := q.asked.(*client.Admin)
	if !isLive {
		return at, nil
	}
	brokers, err := admin.Brokers(ctx, service, group)
	if err != nil {
		return at, err
	}
	at.Broker = q.foreign(brokers[0])
	at.Group, _ = client.SplitName(group)
	return at, nil
}

// markHandles spells the handles of a spread service as its clients need them.
func (q *inquiry) markHandles(ctx context.Context) error {
	admin, isLive := q.asked.(*client.Admin)
	if !isLive {
		return nil
	}
	brokers := map[string][]string{}
	for i := range q.Findings {
		finding := &q.Findings[i]
		if !messages.IsGenerated(finding.Handle) {
			continue
		}
		holder := cmp.Or(finding.Broker, admin.Broker())
		if brokers[finding.Service] == nil {
			found, err := admin.Brokers(ctx, finding.Service, "")
			if err != nil {
				return err
			}
			brokers[finding.Service] = found
		}
		if len(brokers[finding.Service]) > 1 {
			finding.Handle = client.JoinName(finding.Handle, holder)
		}
	}
	return nil
}

// live returns the running broker of a finding.
func (q *inquiry) live(broker string) Broker {
	admin, isAdmin := q.asked.(*client.Admin)
	switch {
	case !isAdmin:
		return q.asked
	case broker == "":
		return admin.At(admin.Broker())
	default:
		return admin.At(broker)
	}
}

// foreign returns a broker's name, unless it is the one asked.
func (q *inquiry) foreign(broker string) string {
	if admin, isAdmin := q.asked.(*client.Admin); isAdmin && admin.Broker() == broker {
		return ""
	}
	return broker
}

// dialogKey tells apart the local dialogs of two brokers.
func dialogKey(at Finding, own *messages.PlacedEndpoint) string {
	if own.PeerBroker != "" {
		return own.Dialog
	}
	return own.Dialog + " " + at.Broker
}

// explainCrossing follows an open dialog to the broker that has its other side.
func (q *inquiry) explainCrossing(ctx context.Context, at Finding, own *messages.PlacedEndpoint) error {
	at.Dialog = own.Dialog
	at.Handle = own.Handle
	waits := fmt.Sprintf("waits for %s at broker %s on %s", quoteName(own.Peer), quoteName(own.PeerBroker), own.Dialog)
	admin, isLive := q.asked.(*client.Admin)
	if !isLive {
		q.find(at, IsElsewhere, waits+". That broker's own history tells the rest.")
		return nil
	}
	isSending, err := q.explainRoute(ctx, at, at.Broker, own.PeerBroker, own.Peer)
	if err != nil {
		return err
	}
	sides, err := q.askPeer(ctx, admin.At(own.PeerBroker), own.Dialog)
	if err != nil {
		q.findBecause(at, IsElsewhere, waits+", and that broker could not be asked", err.Error())
		return ctx.Err()
	}
	here := cmp.Or(at.Broker, admin.Broker())
	isReceiving, err := q.explainRoute(ctx, at, own.PeerBroker, here, at.Service)
	switch {
	case err != nil:
		return err
	case len(sides.Endpoints) > 0:
		peer := &sides.Endpoints[0]
		const text = "waits for %s %s at broker %s on %s."
		q.find(at, WaitsForPeer,
			fmt.Sprintf(text, quoteName(peer.Service), quoteName(peer.Group), quoteName(own.PeerBroker), own.Dialog))
		return q.explain(ctx, Finding{
			Depth: at.Depth + 1, Broker: q.foreign(own.PeerBroker), Service: peer.Service, Group: peer.Group,
		})
	case !isSending && !isReceiving:
		q.findNoPeer(at, own.Peer)
	}
	return nil
}

// askPeer waits only once for a silent broker, however many dialogs lead there.
func (q *inquiry) askPeer(ctx context.Context, peer *client.Admin, dialog string) (*messages.Dialogs, error) {
	if absence := q.absences[peer.Broker()]; absence != nil {
		return nil, absence
	}
	asking, cancel := context.WithTimeoutCause(ctx, peerPatience, errSilentPeer)
	defer cancel()
	sides, err := peer.Dialogs(asking, messages.DialogsQuery{Dialog: dialog})
	q.absences[peer.Broker()] = err
	return sides, err
}

// explainRoute tells, once for a group, of what waits at one broker for a service at another.
func (q *inquiry) explainRoute(ctx context.Context, at Finding, from, to, service string) (hasBacklog bool, _ error) {
	status, err := q.live(from).Status(ctx, messages.StatusQuery{Service: service})
	if errors.Is(err, messages.UnknownService) {
		// The route of answers to a sender that is not in this catalog.
		status, err = q.live(from).Status(ctx, messages.StatusQuery{})
	}
	if err != nil {
		return false, err
	}
	for _, route := range status.Routes {
		if route.Broker != to || route.Service != service || route.Depth == 0 {
			continue
		}
		key := fmt.Sprint([]string{at.Broker, at.Service, at.Group, from, to, service})
		if !q.routes[key] {
			q.routes[key] = true
			const text = "may wait for the route from broker %s to %s at broker %s, which has held %s for up to %s"
			age := time.Duration(route.OldestWait).Round(time.Second)
			items := counted(route.Depth, "item")
			held := fmt.Sprintf(text, quoteName(status.Broker), quoteName(service), quoteName(to), items, age)
			if route.Problem == "" {
				held += "."
			}
			q.findBecause(at, WaitsForRoute, held, route.Problem)
		}
		return true, nil
	}
	return false, nil
}
