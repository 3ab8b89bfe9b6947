package broker

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/routes"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Two brokers exchange items only while they agree on both their incarnations. One that has lost a part of its
// history raises its own, which breaks the link at both ends.

// linkTo returns the link with another broker, and makes one if need be.
func (b *Broker) linkTo(broker string) *events.LinkSet {
	link := b.routes.Link(broker)
	if link == nil {
		link = &events.LinkSet{Broker: broker, Own: b.incarnationAbove(0)}
		b.routes.SetLink(link)
	}
	return link
}

// incarnationAbove goes by the clock, so that a broker which is installed afresh differs from its forerunner.
func (b *Broker) incarnationAbove(last uint64) uint64 {
	return max(last+1, uint64(max(0, b.now)/int64(time.Microsecond)))
}

func routeCause(broker string) *events.Cause {
	return &events.Cause{Verb: string(messages.VerbRoute), Broker: broker}
}

// updateLink brings a link up to date with a packet. It returns nil if there is no room for one more.
func (b *Broker) updateLink(broker string, packet *events.Packet) *events.LinkSet {
	link := b.routes.Link(broker)
	switch {
	case link == nil && b.routes.LinkCount() >= messages.MaxLinks:
	case link == nil:
		own := b.incarnationAbove(packet.Peer)
		b.setLink(routeCause(broker), &events.LinkSet{Broker: broker, Own: own, Peer: packet.Own})
	case packet.Peer > link.Own:
		b.breakAfterLoss(link, packet.Peer)
	case packet.Own <= link.Peer:
	case link.Peer == 0:
		b.setLink(routeCause(broker), &events.LinkSet{
			Broker: broker, Own: link.Own, Peer: packet.Own, Generation: link.Generation, Broken: link.Broken,
		})
	default:
		reason := fmt.Sprintf("broker %s was restored, repaired or replaced, or gave up its route to broker %s",
			broker, b.config.Name)
		b.setLink(routeCause(broker), brokenLink(link, link.Own, packet.Own, reason))
	}
	return b.routes.Link(broker)
}

// breakAfterLoss breaks a link whose other broker knows more of this one's past than it does itself.
func (b *Broker) breakAfterLoss(link *events.LinkSet, known uint64) {
	reason := fmt.Sprintf("broker %s has lost a part of its history that broker %s had seen",
		b.config.Name, link.Broker)
	b.setLink(routeCause(link.Broker), brokenLink(link, b.incarnationAbove(max(link.Own, known)), 0, reason))
}

func brokenLink(link *events.LinkSet, own, peer uint64, reason string) *events.LinkSet {
	return &events.LinkSet{Broker: link.Broker, Own: own, Peer: peer, Generation: link.Generation + 1, Broken: reason}
}

// restoredLinks returns the events by which a restore or a repair breaks every link.
func (b *Broker) restoredLinks(leap Leap) (broken []*events.Event) {
	for link := range b.routes.Links() {
		reason := "this broker has been restored or repaired, and may have lost a part of its dealings with broker " +
			link.Broker
		broken = append(broken, routes.LinkEvent(brokenLink(link, leap.Past(link.Own), 0, reason)))
	}
	return broken
}

// setLink makes an entry of a change to a link, and tells the other broker.
func (b *Broker) setLink(cause *events.Cause, link *events.LinkSet) {
	hasBroken := link.Generation != b.routes.Link(link.Broker).GetGeneration()
	b.mustMakeEntry(cause, func() { b.routes.SetLink(link) }, nil)
	if hasBroken {
		b.config.Logger.Warn("the link with another broker broke, so their dialogs fail",
			"broker", link.Broker, "reason", link.Broken)
		b.jobs = append(b.jobs, b.cleanUpLink(link))
	}
	b.courier.restart(link)
	b.sendPacket(link, &events.Packet{}, 0)
}

// resumeLinkCleanUps goes on with what a restore or an earlier leader has left of broken links.
func (b *Broker) resumeLinkCleanUps() {
	for link := range b.routes.Links() {
		if link.Broken != "" {
			b.jobs = append(b.jobs, b.cleanUpLink(link))
		}
	}
}

func brokenFault(link *events.LinkSet) *messages.DialogError {
	description := cmp.Or(link.Broken, "the link with broker "+link.Broker+" broke")
	return &messages.DialogError{Code: messages.ErrorRouteBroken, Description: description}
}

// cleanUpLink returns the job that gives up the items and the dialogs of a broken link's earlier generations.
func (b *Broker) cleanUpLink(broken *events.LinkSet) job {
	var from string
	return func() (done bool) {
		link := b.routes.Link(broken.Broker)
		if link.Generation != broken.Generation {
			// The job of a later break does it all.
			return true
		}
		b.mustMakeEntry(routeCause(""), func() {
			if b.abandonItems(link) {
				return
			}
			from, done = b.failCrossings(link, from)
			if done {
				cleaned := proto.CloneOf(link)
				cleaned.Broken = ""
				b.routes.SetLink(cleaned)
			}
		}, nil)
		return done
	}
}

// abandonItems makes dead letters of some, and reports whether there were any.
func (b *Broker) abandonItems(link *events.LinkSet) bool {
	reason := "it may or may not have arrived: " + link.Broken
	for key, span := range b.routes.Abandoned(link) {
		through := span.Acknowledged
		bytes := 0
		for item := range b.routes.From(key, 0) {
			b.buryItem(key, item, reason)
			through = item.Number
			bytes += item.SizeVT() + b.holdings.Size(item.Body)
			if through-span.Acknowledged == messages.SweepStep || bytes >= messages.MaxEntryBytes/16 {
				break
			}
		}
		b.routes.Abandon(key, through)
		return true
	}
	return false
}

// buryItem makes a dead letter of the message of an item that will not be sent, if it has one.
func (b *Broker) buryItem(key routes.Key, item routes.Item, reason string) {
	if item.Message == nil {
		return
	}
	lost := &undelivered{
		item: item.RouteItem, body: b.holdings.ReadOnce(item.Body), from: item.From, to: key.Service,
		role: roleOf(item.RouteItem), dialog: item.OwnDialog, reason: reason,
		remote: b.remoteOf(key.Broker, key.Generation, item.Dialog, !item.ToInitiator),
	}
	if item.Returned != nil {
		// It was for this broker, and on its way back.
		lost.from, lost.to = lost.to, lost.from
		lost.role = senderRole(item.RouteItem)
		lost.reason = item.Returned.Reason
		if b.catalog.CheckRoute(lost.to, lost.from, key.Broker) != nil {
			lost.distrust(key.Broker)
		}
	}
	b.buryUndelivered(lost)
}

// failCrossings takes a step through the dialogs with a broker, and returns where to go on.
func (b *Broker) failCrossings(link *events.LinkSet, from string) (next string, done bool) {
	budget := messages.SweepStep
	for cursor, endpoint := range b.groups.Crossings(link.Broker, from) {
		if budget == 0 {
			return cursor, false
		}
		budget--
		if endpoint.Remote.Generation != link.Generation {
			b.askGroup(endpoint.Group, group.FaultNotice(endpoint.ID(), brokenFault(link)))
		}
	}
	return "", true
}

// skipRoute gives up on another broker, and answers when all that waited for it is dead letters.
func (b *Broker) skipRoute(caller *Caller, request *messages.Skip) *messages.Error {
	link := b.routes.Link(request.Route)
	switch {
	case !request.All || request.Service+request.Group+request.Prefix+request.Reason+request.Message+request.Sink != "":
		return messages.BadRequest.Errorf("route needs all, and goes only with that and dry_run")
	case link == nil:
		return messages.NotFound.Errorf("broker %s has no route to a broker %s; parley status lists its routes",
			b.config.Name, messages.Quote(request.Route))
	}
	var affected tally
	for key, span := range b.routes.Spans() {
		if key.Broker == link.Broker {
			affected.Count += span.Len()
		}
	}
	if !request.DryRun {
		reason := fmt.Sprintf("an operator of broker %s has given up its route to broker %s",
			b.config.Name, link.Broker)
		b.setLink(caller.cause(messages.VerbSkip), brokenLink(link, b.incarnationAbove(link.Own), 0, reason))
	}
	b.startJob(func() bool {
		done := request.DryRun || b.routes.Link(link.Broker).Broken == ""
		if done {
			b.answerAffected(caller, &affected)
		}
		return done
	})
	return nil
}
