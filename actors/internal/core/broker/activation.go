package broker

import (
	"github.com/parley/parley/actors/internal/core/heap"
	"github.com/parley/parley/messages"
)

type activationOrder struct{}

func (activationOrder) Slot(q *queue) *heap.Slot { return &q.announceSlot }
func (activationOrder) Rank(q *queue) int64      { return q.announceAt }
func (activationOrder) Before(a, b *queue) bool  { return a.name < b.name }

// recheckActivation notes that a queue may have begun or ceased to need a reader.
func (b *Broker) recheckActivation(q *queue) {
	if !q.needsRecheck {
		q.needsRecheck = true
		b.toRecheck = append(b.toRecheck, q)
	}
}

// announceActivations tells of queues whose work nobody takes. It runs after the waiters have been served, so what
// is still ready has no reader.
func (b *Broker) announceActivations() {
	for _, q := range b.toRecheck {
		q.needsRecheck = false
		ready, _ := b.scheduler.InLine(q.name, b.present())
		needed := ready > 0 && !b.isPaused(q.name) && b.catalog.HasService(q.name)
		if !needed {
			b.unattended.Place(q, false)
		} else if q.announceSlot == 0 {
			b.announceWork(q)
		}
	}
	clear(b.toRecheck)
	b.toRecheck = b.toRecheck[:0]
}

func (b *Broker) repeatActivations() {
	for q := b.unattended.First(); q != nil && q.announceAt <= b.now; q = b.unattended.First() {
		b.announceWork(q)
	}
}

func (b *Broker) announceWork(q *queue) {
	ready, _ := b.scheduler.InLine(q.name, b.present())
	activation := &messages.Activation{Service: q.name, ReadyGroups: ready}
	announce(b, messages.Subjects(b.config.Name).Activation(q.name), activation, 0)
	q.announceAt = b.now + int64(messages.ActivationInterval)
	b.unattended.Place(q, true)
}
