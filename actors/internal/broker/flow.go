package broker

import (
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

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
}

func (b *Broker) flow(service string) *messages.Flow {
	flow := b.flows[service]
	if flow == nil {
		flow = &messages.Flow{}
		b.flows[service] = flow
	}
	return flow
}
