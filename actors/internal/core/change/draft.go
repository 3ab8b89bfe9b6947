package change

import (
	"sync"

	"github.com/parley/parley/messages/events"
)

// Draft is an entry with room for what a turn adds: one each of the usual events. They are garbage as
// soon as they are encoded, and would be most of a request's allocations. Any more are allocated.
//
// The zero value is ready. No state and no reply may point into a draft.
type Draft struct {
	entry  events.Entry
	events [6]*events.Event
	bodies [2][]byte

	cause    events.Cause
	received [1]uint64

	consumed   whole[events.Event_MessageConsumed, events.MessageRef]
	closed     whole[events.Event_EndpointClosed, events.EndpointClosed]
	sent       whole[events.Event_MessageSent, events.MessageSent]
	queued     whole[events.Event_MessageQueued, events.MessageQueued]
	stateSet   whole[events.Event_StateSet, events.StateSet]
	keySet     whole[events.Event_KeySet, events.KeySet]
	remembered whole[events.Event_RequestRemembered, events.RequestRemembered]

	// These are for a receipt with one result, which is the usual one.
	receipt     events.Receipt
	results     [1]*events.Result
	result      events.Result
	stateResult events.StateResult
	values      [1]uint32
}

var drafts = sync.Pool{New: func() any { return new(Draft) }}

func newDraft() *Draft {
	d, _ := drafts.Get().(*Draft)
	*d = Draft{}
	return d
}

// Recycle gives up a draft whose entry is no longer needed.
func (d *Draft) Recycle() { drafts.Put(d) }

// Entry returns the draft's entry, with no events yet.
func (d *Draft) Entry(time int64, cause *events.Cause, lastDialog, lastMessage uint64) *events.Entry {
	d.entry = events.Entry{Time: time, Cause: cause, Events: d.events[:0], Bodies: d.bodies[:0], LastDialog: lastDialog, LastMessage: lastMessage}
	return &d.entry
}

// Cause returns a cause for the draft's entry alone.
func (d *Draft) Cause(name, client, verb string) *events.Cause {
	d.cause = events.Cause{Name: name, Client: client, Verb: verb, Received: d.received[:0]}
	return &d.cause
}

// whole is an event in one allocation, in place of three.
type whole[Choice, Fact any] struct {
	event  events.Event
	choice Choice
	fact   Fact
}

func (w *whole[Choice, Fact]) orNew() *whole[Choice, Fact] {
	if w.event.Fact == nil {
		return w
	}
	return new(whole[Choice, Fact])
}

// Consumed returns a MessageConsumed event.
func (d *Draft) Consumed(endpoint events.EndpointID, timer string, id uint64) *events.Event {
	n := d.consumed.orNew()
	n.fact = events.MessageRef{Endpoint: uint64(endpoint), Timer: timer, Id: id}
	n.event.Fact = &n.choice
	n.choice.MessageConsumed = &n.fact
	return &n.event
}

// Closed returns an EndpointClosed event.
func (d *Draft) Closed(endpoint events.EndpointID, how events.Closing) *events.Event {
	n := d.closed.orNew()
	n.fact = events.EndpointClosed{Endpoint: uint64(endpoint), How: how}
	n.event.Fact = &n.choice
	n.choice.EndpointClosed = &n.fact
	return &n.event
}

// Sent returns a MessageSent event.
func (d *Draft) Sent(endpoint events.EndpointID, seq int64) *events.Event {
	n := d.sent.orNew()
	n.fact = events.MessageSent{Endpoint: uint64(endpoint), Seq: seq}
	n.event.Fact = &n.choice
	n.choice.MessageSent = &n.fact
	return &n.event
}

// Queued returns a MessageQueued event.
func (d *Draft) Queued(endpoint events.EndpointID, timer string, message *events.Message, body uint32, failure *events.Failure) *events.Event {
	n := d.queued.orNew()
	n.fact = events.MessageQueued{Endpoint: uint64(endpoint), Timer: timer, Message: message, Body: body, Failure: failure}
	n.event.Fact = &n.choice
	n.choice.MessageQueued = &n.fact
	return &n.event
}

// SetState returns a StateSet event.
func (d *Draft) SetState(body uint32, version uint64) *events.Event {
	n := d.stateSet.orNew()
	n.fact = events.StateSet{Body: body, Version: version}
	n.event.Fact = &n.choice
	n.choice.StateSet = &n.fact
	return &n.event
}

// SetKey returns a KeySet event.
func (d *Draft) SetKey(key string, body uint32, version uint64, expiresAt int64, secret bool) *events.Event {
	n := d.keySet.orNew()
	n.fact = events.KeySet{Key: key, Body: body, Version: version, ExpiresAt: expiresAt, Secret: secret}
	n.event.Fact = &n.choice
	n.choice.KeySet = &n.fact
	return &n.event
}

// Remembered returns a RequestRemembered event.
func (d *Draft) Remembered(receipt *events.Receipt) *events.Event {
	n := d.remembered.orNew()
	n.fact = events.RequestRemembered{Receipt: receipt}
	if n == &d.remembered {
		n.fact.Values = d.values[:0]
	}
	n.event.Fact = &n.choice
	n.choice.RequestRemembered = &n.fact
	return &n.event
}

// Receipt returns the draft's one receipt, with no results yet.
func (d *Draft) Receipt() *events.Receipt {
	d.receipt.Results = d.results[:0]
	return &d.receipt
}

// StateResult returns an empty result of a shared-state command.
func (d *Draft) StateResult() *events.Result {
	if d.result.State != nil {
		return &events.Result{State: &events.StateResult{}}
	}
	d.result.State = &d.stateResult
	return &d.result
}
