package broker

import (
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/routes"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// incomingBatch is a batch from another broker that is being taken.
type incomingBatch struct {
	*Broker
	link   *events.LinkSet
	key    routes.Key
	packet *Packet
	batch  *events.RouteBatch
	// item and body are the ones being taken.
	item *events.RouteItem
	body []byte
}

// takeBatch commits the effects of a batch's new items with the cursor, and acknowledges them.
func (b *Broker) takeBatch(link *events.LinkSet, packet *Packet) {
	batch := packet.Batch
	service := b.catalog.Intern(batch.Service)
	key := routes.Key{Broker: link.Broker, Generation: link.Generation, Service: service, Opening: batch.Opening}
	through := b.routes.Cursor(key).GetThrough()
	if batch.Acknowledged > through {
		b.breakAfterLoss(link, 0)
		return
	}
	ack := &events.RouteAck{Round: batch.Round}
	if len(batch.Items) > 0 {
		first := batch.Items[0].Number
		ack.Gap = first > through+1
		if !ack.Gap {
			d := incomingBatch{Broker: b, link: link, key: key, packet: packet, batch: batch}
			ack.Held = d.takeFrom(int(min(through+1-first, uint64(len(batch.Items)))))
		}
	}
	b.acknowledge(link, key, ack)
}

func (b *Broker) acknowledge(link *events.LinkSet, key routes.Key, ack *events.RouteAck) {
	cursor := b.routes.Cursor(key)
	ack.Service = key.Service
	ack.Opening = key.Opening
	ack.Through = cursor.GetThrough()
	ack.Origin = cursor.GetOrigin()
	b.sendPacket(link, &events.Packet{Ack: ack}, 0)
}

// takeFrom makes an entry of each run of items that one entry of the other broker has queued. It returns
// why the rest must wait, if they must.
func (d *incomingBatch) takeFrom(next int) (held string) {
	items := d.batch.Items
	d.tables.Preload(func() { d.wantArrivals(items[next:]) })
	for next < len(items) && held == "" {
		d.JudgeDisk()
		first := items[next]
		cause := d.change.Arena().Cause(d.catalog.Intern(first.From), "", string(messages.VerbRoute))
		cause.Broker = d.link.Broker
		cause.Position = first.Position
		d.mustMakeEntry(cause, func() {
			for ; next < len(items) && haveOneCause(items[next], first); next++ {
				d.item = items[next]
				d.body = d.batch.Bodies[next]
				if shortage := d.shortage(); shortage != nil {
					held = shortage.Message
					break
				}
				d.take()
			}
			if next == len(items) || items[next] != first {
				d.routes.Advance(d.key, items[next-1])
			}
		}, nil)
	}
	return held
}

func haveOneCause(a, b *events.RouteItem) bool { return a.Position == b.Position && a.From == b.From }

func (d *incomingBatch) wantArrivals(items []*events.RouteItem) {
	for _, item := range items {
		switch {
		case item.Opening != nil && item.Group != "":
			d.scheduler.Want(group.Name{Owner: d.key.Service, Name: item.Group})
		case item.ToInitiator:
			d.groups.WantLane(group.Name{}, group.Lane{Endpoint: events.InitiatorOf(item.Dialog)})
		}
		d.receipts.Want(item.From, item.Opening.GetId())
	}
}

// shortage tells why the current item must wait. Only new dialogs and posts wait for a max_depth, and what
// follows on a dialog may use the disk's reserve.
func (d *incomingBatch) shortage() *messages.Error {
	if d.item.Message == nil {
		return nil
	}
	level := Exhausted
	if d.item.Opening != nil {
		level = Short
		// A new broker runs before it is given its catalog, and would send a whole backlog back meanwhile.
		if len(d.catalog.Declared().Services) == 0 {
			return messages.Busy.Errorf("it has no catalog yet; give it one with parley apply")
		}
		if refusal := d.checkDepth(d.key.Service); refusal != nil {
			d.courier.hold(d.key, d.batch.Round)
			return refusal
		}
	}
	if d.disk < level || d.mayTrickle() {
		return nil
	}
	return d.checkDisk(level)
}

// mayTrickle lets a broker whose disk is full take what its workers are waiting for. Two that are full of
// items for each other could otherwise never make room.
func (d *incomingBatch) mayTrickle() bool {
	wouldStay := d.item.Returned != nil || d.item.Opening.GetDueAt() > d.now
	if wouldStay || !d.routes.HasBacklog() {
		return false
	}
	waiting := d.scheduler.Service(d.key.Service).Depth + len(d.change.Events)
	return waiting == 0 || d.disk < Exhausted && waiting < messages.SweepStep
}

func (d *incomingBatch) take() {
	item := d.item
	if len(d.body) == 0 {
		d.body = nil
	}
	if item.Opening != nil {
		d.open()
		return
	}
	endpoint, found := d.groups.Crossing(d.remote())
	found = found && endpoint.Group.Owner == d.key.Service && endpoint.Peer == item.From
	switch {
	case item.Returned != nil:
		d.takeBack(endpoint, found)
	case item.Message != nil:
		d.deliver(endpoint, found)
	case found:
		d.takeNotice(endpoint)
	}
}

// takeNotice tells an endpoint that its dialog is over.
func (d *incomingBatch) takeNotice(endpoint group.EndpointInfo) {
	// A side ends once, so only an error can follow its end.
	if d.body == nil && endpoint.Status != events.EndpointStatus_ENDPOINT_OPEN {
		return
	}
	notice := group.Transmission{To: endpoint.ID(), Body: d.body, Seq: d.item.Seq}
	notice.Trace = events.TraceIn(d.item.Trace.Headers())
	if len(d.body) > d.config.Limits.BodyBytes() {
		// An error is never sent back, and the whole of this one might fit no reply here.
		var fault messages.DialogError
		_ = messages.Decode(d.body, &fault) // It has been decoded with its packet.
		fault.Description = messages.Clip(fault.Description, messages.MaxReasonBytes)
		notice.Body = group.FaultNotice(notice.To, &fault).Body
	}
	d.askGroup(endpoint.Group, reuse(&d.reused.transmission, notice))
}

func (d *incomingBatch) remote() *events.Remote {
	return d.remoteOf(d.link.Broker, d.link.Generation, d.item.Dialog, d.item.ToInitiator)
}

// open takes a post, or the first message of a dialog.
func (d *incomingBatch) open() {
	item := d.item
	revision, fault := d.admit()
	if fault != nil {
		d.sendBack(0, fault)
		return
	}
	id := postID{item.Opening.Id, item.Opening.Digest}
	if id.name != "" && !d.isFirst(id) {
		return
	}
	endpoint := &events.Endpoint{Peer: d.catalog.Intern(item.From), Contract: item.Contract, Remote: d.remote()}
	to := group.Name{Owner: d.key.Service, Name: item.Group}
	latest := d.clock.Later(d.now, messages.MaxDuration)
	if item.OneWay {
		post := reuse(&d.reused.post, group.Post{Endpoint: endpoint, Message: d.loaded()})
		if item.Opening.DueAt > d.now {
			post.Due = group.Due{At: min(item.Opening.DueAt, latest), IsMoment: item.Opening.IsMoment}
		}
		d.postTo(to, post)
	} else {
		target := events.InitiatorOf(d.change.NextDialog()).Peer()
		endpoint.Id = uint64(target)
		endpoint.PeerGroup = item.Opening.FromGroup
		endpoint.ContractRevision = revision
		endpoint.ExpiresAt = min(item.Opening.ExpiresAt, latest)
		if to.Name == "" {
			to.Name = target.Group()
		}
		d.prioritize(to.Owner, endpoint)
		d.queueAt(to, target, endpoint)
	}
	if id.name != "" {
		d.rememberID(item.From, d.key.Service, id, endpoint.DialogName())
	}
}

// isFirst reports whether no message has had this id. The repeat of a post is dropped, and all else goes back.
func (d *incomingBatch) isFirst(id postID) bool {
	first, refusal := d.firstWith(d.item.From, d.key.Service, id)
	if first != nil && !d.item.OneWay {
		d.sendBack(0, &messages.DialogError{Code: messages.ErrorRepeated, Description: madeAt + d.brokerOfCall(first)})
	} else if refusal != nil {
		d.sendBack(0, d.fault(messages.ErrorCannotCross, refusal.Message))
	}
	return first == nil && refusal == nil
}

// loaded returns the current message as it is to be stored here.
func (d *incomingBatch) loaded() content.Loaded {
	message := content.Loaded{Message: d.arrival(d.item.Message)}
	message.Form, message.Body = d.storedAs(message.Type, message.Form, d.body)
	return message
}

// queueAt gives the current message to an endpoint. If target is set, it opens that endpoint first.
func (d *incomingBatch) queueAt(to group.Name, endpoint events.EndpointID, target *events.Endpoint) {
	message := d.loaded()
	message.Id = d.change.NextMessage()
	t := group.Transmission{To: endpoint, Message: message.Message, Body: message.Body, Target: target}
	d.askGroup(to, reuse(&d.reused.transmission, t))
}

// deliver takes a later message of a dialog.
func (d *incomingBatch) deliver(endpoint group.EndpointInfo, found bool) {
	if !found {
		d.sendBack(0, &messages.DialogError{
			Code:        messages.ErrorPeerGone,
			Description: "the other side had gone when it reached broker " + d.config.Name,
		})
		return
	}
	if endpoint.Status != events.EndpointStatus_ENDPOINT_OPEN {
		d.sendBack(endpoint.ID().Dialog(), &messages.DialogError{
			Code: messages.ErrorPeerGone, Description: "the dialog had failed when it reached broker " + d.config.Name,
		})
		return
	}
	if fault := d.checkContent(endpoint.ContractRevision, senderRole(d.item)); fault != nil {
		d.askGroup(endpoint.Group, group.FaultNotice(endpoint.ID(), fault))
		d.sendBack(endpoint.ID().Dialog(), fault)
		return
	}
	d.queueAt(endpoint.Group, endpoint.ID(), nil)
}

// sendBack returns the current message to its sender's broker, whose operator can redrive it.
func (d *incomingBatch) sendBack(ownDialog uint64, fault *messages.DialogError) {
	item := d.item
	reason := messages.Clip(fault.Description, messages.MaxReasonBytes)
	d.queueItem(d.link, item.From, &events.RouteItem{
		Dialog: item.Dialog, ToInitiator: !item.ToInitiator, OwnDialog: ownDialog, From: d.key.Service,
		Group: item.Group, Contract: item.Contract, OneWay: item.OneWay, Message: item.Message,
		Returned: &events.RouteRefusal{Code: fault.Code, Reason: reason, Dialog: item.OwnDialog},
	}, d.body)
}

// takeBack makes a dead letter of a message that has come back. Its sender gets the error, unless it has been
// told already that the dialog is over.
func (d *incomingBatch) takeBack(sender group.EndpointInfo, found bool) {
	refusal := d.item.Returned
	reason := messages.Clip(refusal.Reason, messages.MaxReasonBytes)
	if found && sender.Status == events.EndpointStatus_ENDPOINT_OPEN {
		notice := group.FaultNotice(sender.ID(), &messages.DialogError{Code: refusal.Code, Description: reason})
		notice.Trace = events.TraceIn(d.item.Message.Headers)
		d.askGroup(sender.Group, notice)
	}
	isNoLoss := refusal.Code == messages.ErrorRepeated ||
		refusal.Code == messages.ErrorPeerGone && d.item.Message.BestEffort
	if isNoLoss {
		return
	}
	lost := &undelivered{
		item: d.item, body: d.body, from: d.key.Service, to: d.item.From, role: senderRole(d.item),
		dialog: refusal.Dialog, remote: d.remote(), reason: reason,
	}
	if !d.mayHaveSent() {
		lost.distrust(d.link.Broker)
	}
	d.buryUndelivered(lost)
}

// mayHaveSent reports whether the other broker can have had the message that it returns from this one.
func (d *incomingBatch) mayHaveSent() bool {
	if !d.item.ToInitiator {
		return !d.catalog.IsElsewhere(d.item.From, d.link.Broker)
	}
	openings := routes.Key{Broker: d.link.Broker, Generation: d.link.Generation, Service: d.item.From, Opening: true}
	return d.routes.Span(openings).Last > 0
}

// heldRoutes are the routes that wait for one service's max_depth, each with the round that was held.
type heldRoutes struct {
	service string
	rounds  map[routes.Key]uint64
}

func (c *couriers) hold(key routes.Key, round uint64) {
	i := slices.IndexFunc(c.held, func(held heldRoutes) bool { return held.service == key.Service })
	if i < 0 {
		i = len(c.held)
		c.held = append(c.held, heldRoutes{key.Service, map[routes.Key]uint64{}})
	}
	c.held[i].rounds[key] = round
}

// inviteHeld tells their senders once a queue has room worth filling, so that its workers do not run dry.
func (b *Broker) inviteHeld() {
	b.courier.held = slices.DeleteFunc(b.courier.held, func(held heldRoutes) bool {
		if limit := b.maxDepth(held.service); limit > 0 && b.scheduler.Service(held.service).Depth > limit/2 {
			return false
		}
		for _, key := range slices.SortedFunc(maps.Keys(held.rounds), routes.Key.Compare) {
			if link := b.routes.Link(key.Broker); link.Generation == key.Generation {
				b.acknowledge(link, key, &events.RouteAck{Round: held.rounds[key]})
			}
		}
		return true
	})
}
