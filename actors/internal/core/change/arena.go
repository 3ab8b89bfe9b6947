package change

import (
	"sync"

	"github.com/parley/parley/messages/events"
)

// Arena is the memory for one entry, with one each of the events that most turns add. Those are garbage as soon as
// they are encoded, and would otherwise be most of a request's allocations. Further events are allocated.
//
// The zero value is ready. No state and no reply may point into an arena.
type Arena struct {
	entry  events.Entry
	events [6]*events.Event
	bodies [2][]byte

	cause    events.Cause
	received [1]uint64

	consumed   eventBlock[events.Event_MessageConsumed, events.MessageRef]
	closed     eventBlock[events.Event_EndpointClosed, events.EndpointClosed]
	sent       eventBlock[events.Event_MessageSent, events.MessageSent]
	queued     eventBlock[events.Event_MessageQueued, events.MessageQueued]
	stateSet   eventBlock[events.Event_StateSet, events.StateSet]
	keySet     eventBlock[events.Event_KeySet, events.KeySet]
	remembered eventBlock[events.Event_RequestRemembered, events.RequestRemembered]

	// These serve a receipt with one result, as most have.
	receipt     events.Receipt
	results     [1]*events.Result
	result      events.Result
	stateResult events.StateResult
	values      [1]uint32
}

var arenas = sync.Pool{New: func() any { return new(Arena) }}

func newArena() *Arena {
	a, _ := arenas.Get().(*Arena)
	*a = Arena{}
	return a
}

// Recycle gives up an arena whose entry is no longer needed.
func (a *Arena) Recycle() { arenas.Put(a) }

// Entry returns the arena's entry, with no events yet.
func (a *Arena) Entry(time int64, cause *events.Cause, lastDialog, lastMessage uint64) *events.Entry {
	a.entry = events.Entry{
		Time:        time,
		Cause:       cause,
		Events:      a.events[:0],
		Bodies:      a.bodies[:0],
		LastDialog:  lastDialog,
		LastMessage: lastMessage,
	}
	return &a.entry
}

// Cause returns a cause for the arena's entry alone.
func (a *Arena) Cause(name, client, verb string) *events.Cause {
	a.cause = events.Cause{Name: name, Client: client, Verb: verb, Received: a.received[:0]}
	return &a.cause
}

// eventBlock is an event in one allocation, in place of three.
type eventBlock[Choice, Fact any] struct {
	event  events.Event
	choice Choice
	fact   Fact
}

func (w *eventBlock[Choice, Fact]) orNew() *eventBlock[Choice, Fact] {
	if w.event.Fact == nil {
		return w
	}
	return new(eventBlock[Choice, Fact])
}

// Consumed returns a MessageConsumed event.
func (a *Arena) Consumed(endpoint events.EndpointID, timer string, id uint64) *events.Event {
	n := a.consumed.orNew()
	n.fact = events.MessageRef{Endpoint: uint64(endpoint), Timer: timer, Id: id}
	n.event.Fact = &n.choice
	n.choice.MessageConsumed = &n.fact
	return &n.event
}

// Closed returns an EndpointClosed event.
func (a *Arena) Closed(endpoint events.EndpointID, how events.Closing) *events.Event {
	n := a.closed.orNew()
	n.fact = events.EndpointClosed{Endpoint: uint64(endpoint), How: how}
	n.event.Fact = &n.choice
	n.choice.EndpointClosed = &n.fact
	return &n.event
}

// Sent returns a MessageSent event.
func (a *Arena) Sent(endpoint events.EndpointID, seq int64) *events.Event {
	n := a.sent.orNew()
	n.fact = events.MessageSent{Endpoint: uint64(endpoint), Seq: seq}
	n.event.Fact = &n.choice
	n.choice.MessageSent = &n.fact
	return &n.event
}

// Queued returns a MessageQueued event.
func (a *Arena) Queued(
	endpoint events.EndpointID, timer string, message *events.Message, body uint32, failure *events.Failure,
) *events.Event {
	n := a.queued.orNew()
	n.fact = events.MessageQueued{
		Endpoint: uint64(endpoint), Timer: timer, Message: message, Body: body, Failure: failure,
	}
	n.event.Fact = &n.choice
	n.choice.MessageQueued = &n.fact
	return &n.event
}

// SetState returns a StateSet event.
func (a *Arena) SetState(body uint32, version uint64) *events.Event {
	n := a.stateSet.orNew()
	n.fact = events.StateSet{Body: body, Version: version}
	n.event.Fact = &n.choice
	n.choice.StateSet = &n.fact
	return &n.event
}

// SetKey returns a KeySet event.
func (a *Arena) SetKey(key string, body uint32, version uint64, expiresAt int64, secret bool) *events.Event {
	n := a.keySet.orNew()
	n.fact = events.KeySet{Key: key, Body: body, Version: version, ExpiresAt: expiresAt, Secret: secret}
	n.event.Fact = &n.choice
	n.choice.KeySet = &n.fact
	return &n.event
}

// Remembered returns a RequestRemembered event.
func (a *Arena) Remembered(receipt *events.Receipt) *events.Event {
	n := a.remembered.orNew()
	n.fact = events.RequestRemembered{Receipt: receipt}
	if n == &a.remembered {
		n.fact.Values = a.values[:0]
	}
	n.event.Fact = &n.choice
	n.choice.RequestRemembered = &n.fact
	return &n.event
}

// Receipt returns the arena's one receipt, with no results yet.
func (a *Arena) Receipt() *events.Receipt {
	a.receipt.Results = a.results[:0]
	return &a.receipt
}

// StateResult returns an empty result of a shared-state command.
func (a *Arena) StateResult() *events.Result {
	if a.result.State != nil {
		return &events.Result{State: &events.StateResult{}}
	}
	a.result.State = &a.stateResult
	return &a.result
}
