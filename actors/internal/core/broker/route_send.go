package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// remoteFor describes a dialog that begins here, for a target on another broker.
func (b *Broker) remoteFor(broker string, dialog uint64) *events.Remote {
	return b.remoteOf(broker, b.linkTo(broker).Generation, dialog, true)
}

// remoteOf describes the dialog of an item that joins this broker to another.
func (b *Broker) remoteOf(broker string, generation, dialog uint64, beganHere bool) *events.Remote {
	remote := &events.Remote{Broker: broker, Origin: broker, Dialog: dialog, Generation: generation}
	if beganHere {
		remote.Origin = b.config.Name
	}
	return remote
}

func (b *Broker) queueItem(link *events.LinkSet, service string, item *events.RouteItem, body []byte) {
	b.courier.note(b.routes.Queue(link, service, item, body))
}

// transmitRemote is [Broker.transmit] to a side on another broker.
func (b *Broker) transmitRemote(from group.Name, t *group.Transmission) bool {
	own := t.RemoteSender
	link := b.routes.Link(own.Remote.Broker)
	if link.Generation != own.Remote.Generation {
		// The link has broken, and the clean-up has yet to reach this side.
		if t.Message != nil {
			b.askGroup(from, &group.Bounce{Transmission: *t, Fault: *brokenFault(link)})
		}
		return t.Message == nil
	}
	item := &events.RouteItem{
		Dialog: own.Remote.Dialog, ToInitiator: own.Remote.BeganThere(), OwnDialog: own.Side().Dialog(),
		From: from.Owner, Message: t.Message, Seq: t.Seq, Trace: t.Trace,
	}
	if t.Message != nil {
		item.Group = own.PeerGroup
		item.Contract = own.Contract
	}
	if t.Target != nil {
		item.Opening = &events.RouteOpening{
			FromGroup: t.Target.PeerGroup, Terms: b.termsDigest(own.ContractRevision), ExpiresAt: t.Target.ExpiresAt,
		}
		b.claimCallID(from.Owner, own.Handle, item.Opening)
	}
	b.queueItem(link, own.Peer, item, t.Body)
	return true
}

// claimCallID has the target's broker check the id of the current call, if it has one.
func (b *Broker) claimCallID(sender, handle string, opening *events.RouteOpening) {
	if sender == messages.FromCall && handle != "" {
		opening.Id = handle
		opening.Digest = b.callDigest
	}
}

// postRemote is [Broker.postTo] for a group on another broker. The post leaves nothing here but its item.
func (b *Broker) postRemote(broker string, to group.Name, post *group.Post, id postID) uint64 {
	link := b.linkTo(broker)
	dialog := b.change.NextDialog()
	post.Message.Id = b.change.NextMessage()
	contract := post.Endpoint.Contract
	item := &events.RouteItem{
		Dialog: dialog, OwnDialog: dialog, From: post.Endpoint.Peer, Contract: contract, OneWay: true,
		Message: post.Message.Message,
		Opening: &events.RouteOpening{
			Terms: b.termsDigest(b.revision(contract)), DueAt: post.Due.At, IsMoment: post.Due.IsMoment,
			Id: id.name, Digest: id.digest,
		},
	}
	if !messages.IsGenerated(to.Name) {
		item.Group = to.Name
	}
	b.queueItem(link, to.Owner, item, post.Message.Body)
	return dialog
}

// termsDigest stands for a revision of a contract between brokers, which count their revisions apart.
func (b *Broker) termsDigest(revision uint64) uint64 {
	digest, known := b.termsDigests[revision]
	if known || revision == 0 {
		return digest
	}
	senders := b.terms(revision).Senders
	sum := xxhash.New()
	for _, messageType := range slices.Sorted(maps.Keys(senders)) {
		_, _ = sum.WriteString(messageType + "\x00" + senders[messageType] + "\x00") // It cannot fail.
	}
	b.termsDigests = with(b.termsDigests, revision, sum.Sum64())
	return sum.Sum64()
}

// undelivered is a message that has left its sender's group, and will not reach the side that it was for.
type undelivered struct {
	item *events.RouteItem
	body []byte
	// from and to are services, and role is that of the side which it was for.
	from, to string
	role     messages.Role
	// dialog is its number here, or 0 if it has none.
	dialog uint64
	remote *events.Remote
	reason string
}

// distrust files a message that a broker had no right to bring under no service. A redrive of all dead letters
// would otherwise take it past the service's accept, and in another's name.
func (lost *undelivered) distrust(broker string) {
	lost.reason = fmt.Sprintf("it is for service %s, but broker %s had no right to bring it, so only a redrive "+
		"that names a service sends it on: %s", messages.Quote(lost.to), broker, lost.reason)
	lost.to = messages.ToRoute
}

func (b *Broker) buryUndelivered(lost *undelivered) {
	dialog := lost.dialog
	if dialog == 0 {
		dialog = b.change.NextDialog()
	}
	endpoint := events.InitiatorOf(dialog)
	if lost.role == messages.Target {
		endpoint = endpoint.Peer()
	}
	death := &events.Death{
		Service: lost.to, Group: messages.Clip(lost.item.Group, messages.MaxIDBytes), From: lost.from,
		Contract: messages.Clip(lost.item.Contract, messages.MaxNameBytes), Cause: string(messages.DeadUndelivered),
		Reason: messages.Clip(lost.reason, messages.MaxReasonBytes), At: b.now, Dialog: dialog,
		Endpoint: uint64(endpoint), Remote: lost.remote,
	}
	message := b.arrival(lost.item.Message)
	message.Id = b.change.NextMessage()
	if !hasForm(lost.body, message.Form) {
		message.Form = events.BodyForm_BODY_BINARY
	}
	b.dead.Bury(death, &content.Loaded{Message: message, Body: lost.body}, nil)
}

// arrival copies a message from another broker, keeping the id that its receiver sees. The caller gives it a local
// id.
func (b *Broker) arrival(sent *events.Message) *events.Message {
	message := &events.Message{
		Type: sent.Type, SentAt: sent.SentAt, ArrivedAt: b.now, Form: sent.Form, Headers: sent.Headers,
		Subject: sent.Subject, FirstDialog: sent.FirstDialog, FirstBroker: sent.FirstBroker,
		BestEffort: sent.BestEffort,
	}
	message.KeepIdentity(sent)
	return message
}

// roleOf returns the role of an item's receiver.
func roleOf(item *events.RouteItem) messages.Role {
	if item.ToInitiator {
		return messages.Initiator
	}
	return messages.Target
}

// senderRole returns the role of an item's sender.
func senderRole(item *events.RouteItem) messages.Role {
	if item.ToInitiator {
		return messages.Target
	}
	return messages.Initiator
}

// redriveHome returns the other broker that a dead letter goes to as a post for a service, or "".
func (b *Broker) redriveHome(death *events.Death, to string) string {
	isNamed := death.Group != "" && !messages.IsGenerated(death.Group)
	brokers := b.catalog.Brokers(to)
	if to == death.Service && death.IsRemote() {
		// The catalog here need not know a service that has only begun dialogs from there.
		there := death.Remote.Broker
		if brokers == nil && death.Remote.BeganThere() || !isNamed && slices.Contains(brokers, there) {
			return there
		}
	}
	return b.homeOf(to, death.Group, "", "")
}

// firstDialogOf returns the number and the origin of the dialog on which a letter's message was first sent.
// An origin is named wherever the message may be read on another broker.
func (b *Broker) firstDialogOf(death *events.Death, message *events.Message, isRemote bool) (uint64, string) {
	dialog, origin := death.FirstDialog(message)
	if isRemote {
		origin = cmp.Or(origin, b.config.Name)
	}
	return dialog, origin
}
