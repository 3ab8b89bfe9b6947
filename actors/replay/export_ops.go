package replay

import (
	"cmp"
	"slices"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// opsBuilder turns the events of a commit back into operations that would cause them.
type opsBuilder struct {
	Stored
	before *state
	mask   Mask
	// masked holds the scope and name of each key that the turn found masked.
	masked map[[2]string]bool

	ops []worker.PastOp
	// opened holds the endpoints that the commit made, and begun the handles of its initiators.
	opened map[events.EndpointID]*events.Endpoint
	begun  map[events.EndpointID]string
	// sending is the side whose message has got its number, and has yet to arrive or die.
	sending events.EndpointID
}

func rebuildOps(stored Stored, before *state, mask Mask, reads []worker.Read) []worker.PastOp {
	b := opsBuilder{
		Stored: stored, before: before, mask: mask, masked: map[[2]string]bool{},
		opened: map[events.EndpointID]*events.Endpoint{}, begun: map[events.EndpointID]string{},
	}
	for _, read := range reads {
		b.masked[[2]string{Scope(stored.Cause.Name, read.Global), read.Key}] = read.Masked
	}
	for i, event := range stored.Events {
		// What follows the receipt is the broker's own tidying.
		if event.GetRequestRemembered() != nil {
			break
		}
		b.take(event, stored.Events[i+1:])
	}
	return b.ops
}

func (b *opsBuilder) take(event *events.Event, following []*events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_EndpointOpened:
		if b.opened[fact.EndpointOpened.Side()] = fact.EndpointOpened; fact.EndpointOpened.Side().Role() == messages.Initiator {
			b.begin(event, fact.EndpointOpened)
		}
	case *events.Event_MessageSent:
		b.sending = events.EndpointID(fact.MessageSent.Endpoint)
	case *events.Event_MessageQueued:
		switch queued := fact.MessageQueued; {
		case messages.IsReserved(queued.Message.Type):
		case b.sending != 0:
			b.send(b.sending, queued.Message, queued.Body)
		default:
			b.post(event, queued.Endpoint, queued.Message, queued.Body, 0)
		}
	case *events.Event_DeadLettered:
		if dead := fact.DeadLettered; dead.Death.Cause == string(messages.DeadUndelivered) && dead.Message != nil {
			b.send(cmp.Or(b.sending, b.ownSide(dead.Death.Dialog)), dead.Message, dead.Body)
		}
	case *events.Event_EndpointClosed:
		b.end(fact.EndpointClosed, following)
	case *events.Event_TimerSet:
		if set := fact.TimerSet; set.Message != nil {
			b.post(event, set.Endpoint, set.Message, set.Body, b.until(set.DueAt))
		} else {
			b.timer(event, set.Endpoint, set.Timer, new(b.until(set.DueAt)))
		}
	case *events.Event_TimerCancelled:
		b.timer(event, fact.TimerCancelled.Endpoint, fact.TimerCancelled.Timer, nil)
	case *events.Event_MessageRemoved:
		// A firing is withdrawn by a cancel, or on the way to setting its timer again.
		if ref := fact.MessageRemoved; len(following) == 0 || !setsTimer(following[0], event, ref) {
			b.timer(event, ref.Endpoint, ref.Timer, nil)
		}
	case *events.Event_EndpointJoined:
		b.add(messages.Op{Kind: messages.OpMove, Handle: b.handle(events.EndpointID(fact.EndpointJoined.Endpoint)), Group: event.Group})
	case *events.Event_StateSet:
		value := messages.JSON("null")
		if fact.StateSet.Body != 0 {
			value = b.Body(fact.StateSet.Body)
		}
		b.add(messages.Op{Kind: messages.OpSetState, Group: b.otherGroup(event), StateCommand: messages.StateCommand{Value: value}})
	case *events.Event_KeySet:
		b.setKey(event.Name, fact.KeySet)
	case *events.Event_KeyRemoved:
		if !fact.KeyRemoved.Expired {
			b.add(messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{Command: messages.TryRemove, Key: fact.KeyRemoved.Key, Global: event.Name == ""}})
		}
	case *events.Event_PublishQueued:
		b.add(b.withContent(messages.Op{Kind: messages.OpPublish, Subject: fact.PublishQueued.Message.Subject}, fact.PublishQueued.Message, fact.PublishQueued.Body))
	}
}

func setsTimer(next, withdrawal *events.Event, ref *events.MessageRef) bool {
	set := next.GetTimerSet()
	return set != nil && next.Group == withdrawal.Group && set.Endpoint == ref.Endpoint && set.Timer == ref.Timer
}

// add returns the operation, which may be changed until the next is added.
func (b *opsBuilder) add(op messages.Op) *worker.PastOp {
	b.ops = append(b.ops, worker.PastOp{Op: op})
	return &b.ops[len(b.ops)-1]
}

func noteIf(applies bool, fields *[]string, field string) {
	if applies {
		*fields = append(*fields, field)
	}
}

func (b *opsBuilder) until(due int64) messages.Duration {
	if due == 0 {
		return messages.Never
	}
	return messages.Duration(due - b.Time)
}

// otherGroup returns the group of an event, unless that is the turn's.
func (b *opsBuilder) otherGroup(event *events.Event) string {
	if event.Group == b.Cause.Group {
		return ""
	}
	return event.Group
}

func (b *opsBuilder) endpoint(id events.EndpointID) *events.Endpoint {
	earlier, _, _ := b.before.LookAtSide(id)
	return cmp.Or(b.opened[id], earlier, &events.Endpoint{Id: uint64(id)})
}

func (b *opsBuilder) handle(id events.EndpointID) string {
	return cmp.Or(b.begun[id], b.endpoint(id).HandleName())
}

// ownSide returns the caller's side of a dialog. If it has both, that in the turn's group goes first.
func (b *opsBuilder) ownSide(dialog uint64) events.EndpointID {
	initiator := events.InitiatorOf(dialog)
	_, service, group := b.before.LookAtSide(initiator.Peer())
	if _, other, _ := b.before.LookAtSide(initiator); service == b.Cause.Name && (other != service || group == b.Cause.Group) {
		return initiator.Peer()
	}
	return initiator
}

func (b *opsBuilder) withContent(op messages.Op, message *events.Message, body uint32) messages.Op {
	op.Type, op.Body, op.Headers = message.Type, message.Form.Body(b.Body(body)), message.Headers
	return op
}

func (b *opsBuilder) begin(event *events.Event, e *events.Endpoint) {
	b.begun[e.Side()] = cmp.Or(e.Handle, messages.BegunBy(len(b.ops)))
	op := b.add(messages.Op{
		Kind: messages.OpBegin, To: e.Peer, ToGroup: e.PeerGroup, Contract: e.Contract, Lifetime: new(b.until(e.ExpiresAt)),
		Handle: e.Handle, Label: e.Label, Group: b.otherGroup(event),
	})
	catalog := b.before.Catalog()
	noteIf(e.Contract == catalog.FirstContract(e.Peer), &op.Defaults, worker.FieldContract)
	noteIf(*op.Lifetime == *cmp.Or(catalog.Declared().Services[b.Cause.Name].Lifetime, new(messages.Never)), &op.Defaults, worker.FieldLifetime)
}

func (b *opsBuilder) send(from events.EndpointID, message *events.Message, body uint32) {
	op := b.add(b.withContent(messages.Op{Kind: messages.OpSend, Handle: b.handle(from)}, message, body))
	noteIf(op.Type == b.before.DefaultType(b.endpoint(from).ContractRevision, from.Role()), &op.Defaults, worker.FieldType)
	b.sending = 0
}

func (b *opsBuilder) post(event *events.Event, to uint64, message *events.Message, body uint32, delay messages.Duration) {
	e := b.endpoint(events.EndpointID(to))
	op := b.add(b.withContent(messages.Op{Kind: messages.OpPost, To: event.Name, Contract: e.Contract, Delay: delay}, message, body))
	if !messages.IsGenerated(event.Group) {
		op.ToGroup = event.Group
	}
	noteIf(e.Contract == b.before.Catalog().FirstContract(op.To), &op.Defaults, worker.FieldContract)
	noteIf(op.Type == b.before.DefaultType(e.ContractRevision, messages.Initiator), &op.Defaults, worker.FieldType)
}

// timer sets one or, without after, cancels it.
func (b *opsBuilder) timer(event *events.Event, endpoint uint64, name string, after *messages.Duration) {
	op := b.add(messages.Op{Kind: messages.OpTimer, Name: name, After: after, Cancel: after == nil})
	if name == "" {
		op.Handle = b.handle(events.EndpointID(endpoint))
	} else {
		op.Group = b.otherGroup(event)
	}
}

func (b *opsBuilder) end(closed *events.EndpointClosed, following []*events.Event) {
	if closed.How == events.Closing_CLOSING_ONE_WAY {
		return
	}
	id := events.EndpointID(closed.Endpoint)
	op := b.add(messages.Op{Kind: messages.OpEnd, Handle: b.handle(id), Cleanup: closed.How == events.Closing_CLOSING_CLEANED_UP})
	// An end is followed by its dead letters, the peer's halt and the peer's message.
	const mostEffects = 3
	effects := following[:min(len(following), mostEffects)]
	buried := slices.ContainsFunc(effects, func(effect *events.Event) bool {
		return effect.GetDeadLettered() != nil && effect.Dialog() == id.Dialog()
	})
	noteIf(!buried, &op.Unknown, worker.FieldDiscard)
	if closed.How != events.Closing_CLOSING_ENDED_WITH_ERROR {
		return
	}
	op.Error = &messages.DialogError{}
	noteIf(!slices.ContainsFunc(effects, func(effect *events.Event) bool { return b.tellsError(effect, id, op.Error) }), &op.Unknown, worker.FieldError)
}

// tellsError reads the error with which a side ended out of an event, if that has it whole.
func (b *opsBuilder) tellsError(event *events.Event, ended events.EndpointID, fault *messages.DialogError) bool {
	if queued := event.GetMessageQueued(); queued.GetEndpoint() == uint64(ended.Peer()) && queued.Message.Type == messages.TypeError {
		return messages.Decode(b.Body(queued.Body), fault) == nil
	}
	const clipMargin = 8
	death := event.GetDeadLettered().GetDeath()
	if death.GetDialog() != ended.Dialog() || death.Cause != string(messages.DeadRejected) || len(death.Reason) > messages.MaxReasonBytes-clipMargin {
		return false
	}
	parsed, ok := messages.ParseRejectedReason(death.Reason)
	*fault = parsed
	return ok
}

func (b *opsBuilder) setKey(scope string, set *events.KeySet) {
	op := b.add(messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{
		Command: messages.AddOrUpdate, Key: set.Key, Global: scope == "", Value: b.Body(set.Body), TTL: b.until(set.ExpiresAt), Secret: set.Secret,
	}})
	if set.Secret || b.mask.Hides(scope, set.Key, set.Version) {
		op.Value, op.Unknown = nil, []string{worker.FieldValue}
	}
	// A key stays secret whatever the operation said.
	noteIf(b.masked[[2]string{scope, set.Key}], &op.Unknown, worker.FieldSecret)
}
