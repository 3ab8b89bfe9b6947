package broker

import (
	"fmt"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/courier"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/routes"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

var packetHeaders = messages.Headers{messages.HeaderRoute: courier.Version}

// couriers is what a leader knows of the packets in flight. Those leave with the replies, so none tells of
// anything that is not on disk.
type couriers struct {
	// needsTicks is nil unless the courier runs.
	needsTicks func()
	senders    map[routes.Key]*sender
	// pending may have something to send.
	pending []*sender
	// payloads has the max_payload of each broker that has been heard from.
	payloads map[string]int
	// held has, by service, the routes of other brokers that wait for its max_depth.
	held       []heldRoutes
	firstRound uint64
	ticks      int
}

type sender struct {
	*courier.Sender
	key       routes.Key
	isPending bool
}

// note marks a route that may have something to send.
func (c *couriers) note(key routes.Key) {
	if c.needsTicks == nil {
		return
	}
	s := c.senders[key]
	if s == nil {
		s = &sender{Sender: courier.NewSender(c.firstRound), key: key}
		c.senders[key] = s
	}
	if !s.isPending {
		s.isPending = true
		c.pending = append(c.pending, s)
	}
}

// restart starts the senders of a changed link afresh, and drops those of its earlier generations.
func (c *couriers) restart(link *events.LinkSet) {
	for _, key := range slices.SortedFunc(maps.Keys(c.senders), routes.Key.Compare) {
		switch {
		case key.Broker != link.Broker:
		case key.Generation != link.Generation:
			delete(c.senders, key)
		default:
			c.senders[key].Restart()
			c.note(key)
		}
	}
}

// StartCourier has a leader exchange packets with other brokers. From the first call of needsTicks, which must
// not block, it needs [Broker.TickCourier] at each [courier.TickInterval].
func (b *Broker) StartCourier(needsTicks func()) {
	b.courier = couriers{
		needsTicks: needsTicks, senders: map[routes.Key]*sender{}, payloads: map[string]int{},
		// The acknowledgements for an earlier leader may still be on their way.
		firstRound: b.change.Origin + b.epoch<<32,
	}
	b.mustRun(func() {
		for key, span := range b.routes.Spans() {
			if span.Len() > 0 {
				b.courier.note(key)
			}
		}
		b.greetAll()
		b.wake()
	})
}

// TickCourier sends again what has gone unanswered. Ticks stand in for time, which a test may hold still.
func (b *Broker) TickCourier() {
	b.mustRun(func() {
		var due []routes.Key
		for key, s := range b.courier.senders {
			if s.Tick() {
				due = append(due, key)
			}
		}
		slices.SortFunc(due, routes.Key.Compare)
		for _, key := range due {
			b.courier.note(key)
		}
		b.courier.ticks++
		if b.courier.ticks%courier.GreetingTicks == 0 {
			b.greetAll()
		}
		b.wake()
	})
}

func (b *Broker) greetAll() {
	for link := range b.routes.Links() {
		b.sendPacket(link, b.greeting(link), 0)
	}
}

// greeting tells how far one of a link's routes has got, each route in turn. That is how a broker learns that its
// disk was put back without a restore, even if nothing more is sent on the route that it has forgotten.
func (b *Broker) greeting(link *events.LinkSet) *events.Packet {
	var reminders []*events.Packet
	for key, span := range b.routes.SpansOf(link) {
		sent := &events.RouteBatch{Service: key.Service, Opening: key.Opening, Acknowledged: span.Acknowledged}
		reminders = append(reminders, &events.Packet{Batch: sent})
	}
	for cursor := range b.routes.CursorsOf(link) {
		reminders = append(reminders, &events.Packet{Ack: &events.RouteAck{
			Service: cursor.Route.Service, Opening: cursor.Route.Opening,
			Through: cursor.Through, Origin: cursor.Origin,
		}})
	}
	if len(reminders) == 0 {
		return &events.Packet{}
	}
	return reminders[b.courier.ticks/courier.GreetingTicks%len(reminders)]
}

// sendPacket adds both incarnations to a packet, and sends it. A former leader's packets are old but still true.
func (b *Broker) sendPacket(link *events.LinkSet, packet *events.Packet, size int) {
	if b.courier.needsTicks == nil {
		return
	}
	b.courier.needsTicks()
	packet.Own = link.Own
	packet.Peer = link.Peer
	packet.PayloadBytes = uint64(b.config.Limits.PayloadBytes)
	to := &Caller{ReplyTo: messages.Subjects(link.Broker).Route(b.config.Name)}
	b.send(Outgoing{To: to, Payload: courier.Payload{Packet: packet}, Headers: packetHeaders, safeIfStale: true}, size)
}

// HandlePacket takes what another broker has sent, as [courier.Decode] gives it.
func (b *Broker) HandlePacket(packet *Packet) {
	if b.courier.needsTicks == nil || packet.From == b.config.Name {
		return
	}
	if failure := b.run(func() { b.handlePacket(packet) }); failure != nil && b.broken == nil {
		b.config.Logger.Error("a packet failed and was undone", "broker", packet.From, "error", failure)
	}
	b.mustRun(b.wake)
}

func (b *Broker) handlePacket(packet *Packet) {
	known := b.routes.Link(packet.From)
	link := b.updateLink(packet.From, packet.Packet)
	if link == nil {
		return
	}
	if packet.Own != link.Peer || packet.Peer != link.Own {
		// A change has been told already.
		if link.Own == known.GetOwn() && link.Peer == known.GetPeer() {
			b.sendPacket(link, &events.Packet{}, 0)
		}
		return
	}
	b.courier.payloads[packet.From] = int(packet.PayloadBytes)
	switch {
	case packet.Batch != nil:
		b.takeBatch(link, packet)
	case packet.Ack != nil:
		b.takeAck(link, packet.Ack)
	}
}

// takeAck passes however full the disk is, since it frees room.
func (b *Broker) takeAck(link *events.LinkSet, ack *events.RouteAck) {
	key := routes.Key{Broker: link.Broker, Generation: link.Generation, Service: ack.Service, Opening: ack.Opening}
	span := b.routes.Span(key)
	if ack.Through > span.Acknowledged {
		if ack.Through > span.Last || b.routes.Get(key, ack.Through).Origin != ack.Origin {
			b.breakAfterLoss(link, 0)
			return
		}
		b.mustMakeEntry(routeCause(link.Broker), func() { b.routes.Acknowledge(key, ack.Through) }, nil)
	}
	if s := b.courier.senders[key]; s != nil {
		ack.Held = messages.Clip(ack.Held, messages.MaxIDBytes)
		s.Hear(ack)
		b.courier.note(key)
	}
}

// dispatchRoutes sends what can be sent. It reports whether that has changed the state.
func (b *Broker) dispatchRoutes() bool {
	if len(b.courier.held) > 0 {
		b.inviteHeld()
	}
	if len(b.courier.pending) == 0 {
		return false
	}
	position := b.Position()
	pending := b.courier.pending
	b.courier.pending = nil
	for _, s := range pending {
		s.isPending = false
		b.dispatchRoute(s)
	}
	return b.Position() != position
}

func (b *Broker) dispatchRoute(s *sender) {
	link := b.routes.Link(s.key.Broker)
	span := b.routes.Span(s.key)
	if span.Last == 0 || link.Generation != s.key.Generation {
		// Its first item was undone, or its link has broken.
		delete(b.courier.senders, s.key)
		return
	}
	newBatch := func() *events.RouteBatch {
		return &events.RouteBatch{
			Service: s.key.Service, Opening: s.key.Opening, Round: s.Round(), Acknowledged: span.Acknowledged,
		}
	}
	if span.Len() > 0 && s.Ask() {
		b.sendPacket(link, &events.Packet{Batch: newBatch()}, 0)
	}
	for givenUp := 0; givenUp < messages.SweepStep; {
		first, most := s.Next(span.Acknowledged, span.Last)
		if first == 0 {
			return
		}
		batch := newBatch()
		size := b.fillBatch(batch, s.key, first, most)
		if len(batch.Items) == 0 {
			b.mustMakeEntry(routeCause(""), func() { b.giveUpOversized(s.key, first) }, nil)
			givenUp++
			continue
		}
		last := batch.Items[len(batch.Items)-1].Number
		s.Sent(last, size, last == span.Last)
		b.sendPacket(link, &events.Packet{Batch: batch}, size)
	}
}

// payloadTo returns the lower max_payload of this broker's NATS server and another's.
func (b *Broker) payloadTo(broker string) int {
	return min(b.config.Limits.PayloadBytes, b.courier.payloads[broker])
}

// fillBatch adds items from a number on, and returns their size. It adds none if the first fits no packet.
func (b *Broker) fillBatch(batch *events.RouteBatch, key routes.Key, first uint64, most int) (size int) {
	// These are for the packet's own fields and its headers, and for the tags and lengths of an item.
	const packetBytes, framingBytes = 256, 16
	if key.Opening {
		batch.Brokers = b.catalog.Brokers(key.Service)
	}
	if batch.SizeVT() > b.payloadTo(key.Broker)/4 {
		// No catalog there can hold such a list, and it must leave room for an error.
		batch.Brokers = nil
	}
	maxBytes := b.payloadTo(key.Broker) - packetBytes - batch.SizeVT()
	for item := range b.routes.From(key, first) {
		itemSize := item.SizeVT() + b.holdings.Size(item.Body) + framingBytes
		if size+itemSize > maxBytes {
			break
		}
		batch.Items = append(batch.Items, item.RouteItem)
		batch.Bodies = append(batch.Bodies, b.holdings.Read(item.Body))
		size += itemSize
		if size >= most || len(batch.Items) == messages.MaxRouteBatch {
			break
		}
	}
	return size
}

// giveUpOversized makes a dead letter of an item that NATS cannot carry, and fails its dialog. A notice of the
// failure takes the item's number, so that the route goes on.
func (b *Broker) giveUpOversized(key routes.Key, number uint64) {
	item := b.routes.Get(key, number)
	fault := &messages.DialogError{Code: messages.ErrorCannotCross, Description: fmt.Sprintf(
		"a message of %d bytes does not fit the max_payload between brokers %s and %s, which is %d",
		item.SizeVT()+b.holdings.Size(item.Body), b.config.Name, key.Broker, b.payloadTo(key.Broker))}
	b.buryItem(key, item, fault.Description)
	notice := group.FaultNotice(0, fault)
	remote := b.remoteOf(key.Broker, key.Generation, item.Dialog, !item.ToInitiator)
	if endpoint, found := b.groups.Crossing(remote); found {
		notice.To = endpoint.ID()
		b.askGroup(endpoint.Group, notice)
	}
	b.routes.Replace(key, &events.RouteItem{
		Number: number, Position: b.change.Position, QueuedAt: item.QueuedAt, Origin: item.Origin, Dialog: item.Dialog,
		ToInitiator: item.ToInitiator, OwnDialog: item.OwnDialog, From: item.From, OneWay: item.OneWay, Seq: notice.Seq,
	}, notice.Body)
}
