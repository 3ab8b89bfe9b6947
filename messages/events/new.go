package events

// These make the events of every turn in one allocation each, in place of three.

// NewEntry returns an entry with room for what a turn adds.
func NewEntry(time int64, cause *Cause, lastDialog, lastMessage uint64) *Entry {
	n := &struct {
		entry  Entry
		events [6]*Event
		bodies [2][]byte
	}{entry: Entry{Time: time, Cause: cause, LastDialog: lastDialog, LastMessage: lastMessage}}
	n.entry.Events, n.entry.Bodies = n.events[:0], n.bodies[:0]
	return &n.entry
}

type whole[Choice, Fact any] struct {
	event  Event
	choice Choice
	fact   Fact
}

// Consumed returns a MessageConsumed event.
func Consumed(endpoint EndpointID, timer string, id uint64) *Event {
	n := &whole[Event_MessageConsumed, MessageRef]{fact: MessageRef{Endpoint: uint64(endpoint), Timer: timer, Id: id}}
	n.event.Fact, n.choice.MessageConsumed = &n.choice, &n.fact
	return &n.event
}

// Sent returns a MessageSent event.
func Sent(endpoint EndpointID, seq int64) *Event {
	n := &whole[Event_MessageSent, MessageSent]{fact: MessageSent{Endpoint: uint64(endpoint), Seq: seq}}
	n.event.Fact, n.choice.MessageSent = &n.choice, &n.fact
	return &n.event
}

// Queued returns a MessageQueued event.
func Queued(endpoint EndpointID, timer string, message *Message, body uint32, failure *Failure) *Event {
	n := &whole[Event_MessageQueued, MessageQueued]{fact: MessageQueued{Endpoint: uint64(endpoint), Timer: timer, Message: message, Body: body, Failure: failure}}
	n.event.Fact, n.choice.MessageQueued = &n.choice, &n.fact
	return &n.event
}

// SetState returns a StateSet event.
func SetState(body uint32, version uint64) *Event {
	n := &whole[Event_StateSet, StateSet]{fact: StateSet{Body: body, Version: version}}
	n.event.Fact, n.choice.StateSet = &n.choice, &n.fact
	return &n.event
}

// SetKey returns a KeySet event.
func SetKey(key string, body uint32, version uint64, expiresAt int64, secret bool) *Event {
	n := &whole[Event_KeySet, KeySet]{fact: KeySet{Key: key, Body: body, Version: version, ExpiresAt: expiresAt, Secret: secret}}
	n.event.Fact, n.choice.KeySet = &n.choice, &n.fact
	return &n.event
}

// Remembered returns a RequestRemembered event.
func Remembered(receipt *Receipt, values []uint32) *Event {
	n := &whole[Event_RequestRemembered, RequestRemembered]{fact: RequestRemembered{Receipt: receipt, Values: values}}
	n.event.Fact, n.choice.RequestRemembered = &n.choice, &n.fact
	return &n.event
}
