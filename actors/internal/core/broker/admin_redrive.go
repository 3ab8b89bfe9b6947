package broker

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// redrive walks twice, so that a letter that cannot go is found before any has gone.
func (b *Broker) redrive(caller *Caller, request *messages.DeadRedrive) *messages.Error {
	walk, refusal := b.walkDead(&request.DeadSelection)
	if refusal := cmp.Or(refusal, b.checkNewBody(request)); refusal != nil {
		return refusal
	}
	walk.readOnly = true
	b.bulk(caller, messages.VerbDeadRedrive, func(affected *tally) (bool, *messages.Error) {
		checking := walk.readOnly
		letters, done := b.stepDead(walk)
		gone := affected.Count
		written := 0
		for _, letter := range letters {
			// A topic makes many posts of each letter.
			if written >= messages.SweepStep {
				walk.next = letter.Message.Id
				return false, nil
			}
			// These can never go, and must not hold up the rest.
			isForNobody := letter.Service == messages.FromCall || letter.Service == messages.ToRoute
			if letter.Cause == string(messages.DeadMissed) || isForNobody && request.To == "" {
				continue
			}
			to := cmp.Or(request.To, letter.Service)
			if shortage := cmp.Or(b.checkDisk(Short), b.checkPostDepth(to)); shortage != nil && !checking {
				return true, messages.Full.Errorf("%d dead letters were redriven, and the rest stay: %s",
					gone, shortage.Message)
			}
			again := b.redriven(letter)
			if hasNewBody(request) {
				again.Form, again.Body = events.StoredBody(&request.Body)
			}
			send, refusal := b.planRedrive(letter, again, to, checking)
			if refusal != nil {
				return true, refusal.Code.Errorf("dead letter %d cannot be redriven: %s",
					letter.Message.Id, refusal.Message)
			}
			affected.add(strconv.FormatUint(letter.Message.Id, 10))
			if !checking {
				dialog := send(!hasNewBody(request))
				written += len(b.catalog.Receivers(to))
				removed := &events.DeadLetterRemoved{Id: letter.Message.Id, RedrivenAs: dialog, RedrivenId: again.Id}
				b.dead.Remove(removed)
			}
		}
		if done && checking && !request.DryRun {
			walk.readOnly = false
			walk.next = 0
			*affected = tally{}
			return false, nil
		}
		return done, nil
	})
	return nil
}

func hasNewBody(request *messages.DeadRedrive) bool {
	return request.JSON != nil || request.Text != nil || request.Binary != nil
}

func (b *Broker) checkNewBody(request *messages.DeadRedrive) *messages.Error {
	if hasNewBody(request) && len(request.IDs) != 1 {
		return messages.BadRequest.Errorf("a body goes with the id of one dead letter")
	}
	return request.Validate(b.config.Limits)
}

// redriven returns the message that a letter becomes. It gets its id when it is sent.
func (b *Broker) redriven(letter deadletters.Letter) content.Loaded {
	m := letter.Message
	return content.Loaded{Body: b.holdings.ReadOnce(m.Body), Message: &events.Message{
		Origin: b.change.Origin, Type: m.Type, SentAt: m.SentAt, ArrivedAt: b.now, Form: m.Form, Headers: m.Headers,
		Subject: m.Subject,
	}}
}

// resend sends a dead letter on, as the message that it was if isSame, and returns the number of its dialog.
type resend func(isSame bool) uint64

func (b *Broker) planRedrive(
	letter deadletters.Letter, again content.Loaded, to string, checkBody bool,
) (resend, *messages.Error) {
	if to == messages.ToSink {
		return b.planPublish(again)
	}
	if subscribers := b.catalog.Subscribers(to); subscribers != nil {
		return b.planForTopic(letter, again, subscribers, checkBody)
	}
	contract, refusal := b.checkRedrive(letter, &again, to, checkBody)
	return func(isSame bool) uint64 {
		otherBroker := b.redriveHome(letter.Death, to)
		if to == letter.Service && letter.Dialog != 0 {
			again.Seq = letter.Message.Seq
			if isSame {
				again.KeepIdentity(letter.Message.Message)
			}
			if endpoint, found := b.receivingEndpoint(letter); found && b.stillReceives(endpoint) {
				again.Id = b.change.NextMessage()
				resent := &group.Transmission{To: endpoint.ID(), Message: again.Message, Body: again.Body}
				b.askGroup(endpoint.Group, resent)
				return letter.Dialog
			}
			isRemote := otherBroker != ""
			again.FirstDialog, again.FirstBroker = b.firstDialogOf(letter.Death, letter.Message.Message, isRemote)
		}
		post := &group.Post{Endpoint: &events.Endpoint{Peer: letter.From, Contract: contract}, Message: again}
		home := group.Name{Owner: to, Name: letter.Group}
		if otherBroker != "" {
			return b.postRemote(otherBroker, home, post, postID{})
		}
		if letter.IsRemote() && messages.IsGenerated(home.Name) {
			// That name is the other broker's.
			home.Name = ""
		}
		return b.postTo(home, post)
	}, refusal
}

// planForTopic gives each subscriber a message of its own. The first gets again itself.
func (b *Broker) planForTopic(
	letter deadletters.Letter, again content.Loaded, subscribers []string, checkBody bool,
) (resend, *messages.Error) {
	blank := proto.CloneOf(again.Message)
	var sends []resend
	for _, service := range subscribers {
		send, refusal := b.planRedrive(letter, again, service, checkBody)
		if refusal != nil {
			return nil, refusal
		}
		sends = append(sends, send)
		again.Message = proto.CloneOf(blank)
	}
	return func(bool) (first uint64) {
		for _, send := range sends {
			first = cmp.Or(first, send(false))
		}
		return first
	}, nil
}

func (b *Broker) planPublish(again content.Loaded) (resend, *messages.Error) {
	sink, refusal := b.catalog.Sink(again.Subject)
	for _, name := range slices.Sorted(maps.Keys(again.Headers)) {
		refusal = cmp.Or(refusal, messages.CheckNATSHeader(name, again.Headers[name]))
	}
	return func(bool) uint64 {
		b.outboxes.Queue(sink, again.Message, again.Body)
		return 0
	}, refusal
}

// checkRedrive gives a message the type and form in which it goes to a service, and returns its contract.
func (b *Broker) checkRedrive(
	letter deadletters.Letter, again *content.Loaded, to string, checkBody bool,
) (string, *messages.Error) {
	var refusal *messages.Error
	// The catalog here need not know the initiator of a dialog that began elsewhere.
	if isForInitiator := to == letter.Service && letter.IsRemote() && letter.Remote.BeganThere(); !isForInitiator {
		refusal = b.checkService(to)
	}
	if refusal != nil {
		return "", refusal
	}
	contract := letter.Contract
	if letter.Cause == string(messages.DeadInvalid) || again.Type == "" {
		// It was never accepted, so it has yet to meet its contract.
		contract = cmp.Or(contract, b.catalog.FirstContract(to))
		refusal = b.catalog.CheckTarget(to, contract)
		if refusal == nil {
			again.Type, refusal = catalog.ResolveType(b.terms(b.revision(contract)), messages.Initiator, again.Type)
		}
		refusal = cmp.Or(refusal,
			messages.CheckName("type", cmp.Or(again.Type, messages.DefaultType)),
			messages.CheckChosenID("group", letter.Group))
	}
	form := again.Form
	body := form.Body(again.Body)
	again.Form, again.Body = b.storedAs(again.Type, form, again.Body)
	// The catalog may have changed since the check, and what goes as JSON must be JSON.
	if (checkBody || again.Form != form) && refusal == nil {
		refusal = cmp.Or(body.Validate(b.config.Limits), b.catalog.CheckBody(again.Type, &body))
	}
	return contract, refusal
}

// receivingEndpoint returns the endpoint that a dead letter was for, unless that has gone.
func (b *Broker) receivingEndpoint(letter deadletters.Letter) (group.EndpointInfo, bool) {
	// Its dialog's number came from another broker, and may mean a different dialog here.
	if letter.IsRemote() {
		return group.EndpointInfo{}, false
	}
	if letter.Endpoint != 0 {
		return b.groups.FindEndpoint(events.EndpointID(letter.Endpoint))
	}
	// Format 1 names only the dialog, which does not tell the sides of one service apart.
	if letter.Service == letter.From {
		return group.EndpointInfo{}, false
	}
	initiator := events.InitiatorOf(letter.Dialog)
	for _, id := range [...]events.EndpointID{initiator, initiator.Peer()} {
		if endpoint, found := b.groups.FindEndpoint(id); found && endpoint.Group.Owner == letter.Service {
			return endpoint, true
		}
	}
	return group.EndpointInfo{}, false
}

// stillReceives reports whether a message would reach a worker before the error or end that makes the worker end
// this endpoint. After either, the worker would not expect it, or it would become a dead letter again.
func (b *Broker) stillReceives(endpoint group.EndpointInfo) bool {
	if endpoint.Status != events.EndpointStatus_ENDPOINT_PEER_ENDED || endpoint.End == nil {
		return endpoint.Status == events.EndpointStatus_ENDPOINT_OPEN
	}
	holder := b.locks.Transaction(b.scheduler.Holder(endpoint.Group))
	return endpoint.End.Failure == nil && !holder.HasShown(endpoint.End.Id)
}
