package broker

import (
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/histogram"
	"github.com/parley/parley/actors/internal/core/locks"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Undeclared is the service under which dead letters are counted if theirs is not in the catalog. A
// refused post may name any service, so such names have no bound.
const Undeclared = "parley/undeclared"

// Traffic counts what has passed through a service since this leader's start.
type Traffic struct {
	messages.Flow
	FailedAttempts, DeadLettered uint64
	// Waits has the time from each consumed message's arrival to the start of the turn that consumed it.
	Waits histogram.Histogram
	// Turns has the time from each receive that brought messages to its commit, rollback or lapse.
	Turns histogram.Histogram
}

// newLetters are dead letters of the current entry, which may yet be undone.
type newLetters struct {
	service string
	count   int
}

// CopyTraffic copies into a map the traffic of [Undeclared], and of each given service that is in the catalog.
func (b *Broker) CopyTraffic(into map[string]Traffic, services []messages.ServiceStatus) {
	into[Undeclared] = b.traffic(Undeclared)
	for i := range services {
		if name := services[i].Name; b.catalog.HasService(name) {
			into[name] = b.traffic(name)
		}
	}
}

// traffic is all zero for a service that has had none.
func (b *Broker) traffic(service string) Traffic {
	if flow := b.flows[service]; flow != nil {
		return *flow
	}
	return Traffic{}
}

// countFlow counts the messages of an entry that will not be undone.
func (b *Broker) countFlow(entry *events.Entry) {
	for _, event := range entry.Events {
		switch event.Fact.(type) {
		case *events.Event_MessageQueued, *events.Event_DelayEnded:
			b.flow(event.Name).Queued++
		case *events.Event_MessageConsumed:
			b.flow(event.Name).Consumed++
		}
	}
	for _, letters := range b.newLetters {
		if !b.catalog.HasService(letters.service) {
			letters.service = Undeclared
		}
		b.flow(letters.service).DeadLettered += uint64(letters.count)
	}
	b.newLetters = nil
}

// countTurn times a transaction that has ended, and the waits of the messages that it has consumed.
func (b *Broker) countTurn(grant *locks.Grant, consumed []*content.Message) {
	if grant.Held == 0 {
		return
	}
	flow := b.flow(grant.Service)
	flow.Turns.Add(b.now - grant.BeganAt)
	for _, m := range consumed {
		flow.Waits.Add(grant.BeganAt - m.Arrival())
	}
}

// countFailure is countTurn for a transaction that has cost each of its messages an attempt.
func (b *Broker) countFailure(grant *locks.Grant) {
	b.countTurn(grant, nil)
	b.flow(grant.Service).FailedAttempts += uint64(grant.Held)
}

func (b *Broker) flow(service string) *Traffic {
	flow := b.flows[service]
	if flow == nil {
		flow = &Traffic{}
		b.flows[service] = flow
	}
	return flow
}
