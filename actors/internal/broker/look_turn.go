package broker

import (
	"github.com/parley/parley/actors/internal/catalog"
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// LookAtTurn returns what a turn with these messages is given: no message if the group is absent.
func (b *Broker) LookAtTurn(service, name string, ids []uint64) (*group.Recall, error) {
	recall := &group.Recall{IDs: ids}
	return recall, b.run(func() {
		if q := b.queues[service]; q != nil && q.find(name) != nil {
			b.askGroup(q.find(name), recall)
		}
	})
}

// LookAtSide returns an endpoint and where it lives, or nil.
func (b *Broker) LookAtSide(id events.EndpointID) (endpoint *events.Endpoint, service, name string) {
	s := b.side(id)
	if s == nil {
		return nil, "", ""
	}
	return s.Endpoint, s.group.queue.name, s.group.name
}

// DefaultType returns the type of a message that names none, or "" if it must name one.
func (b *Broker) DefaultType(contractRevision uint64, sender messages.Role) string {
	messageType, _ := catalog.ResolveType(b.terms(contractRevision), sender, "")
	return messageType
}
