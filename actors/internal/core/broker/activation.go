package broker

import (
	"github.com/parley/parley/actors/internal/core/heap"
	"github.com/parley/parley/messages"
)

type activationOrder struct{}

func (activationOrder) Slot(q *queue) *heap.Slot { return &q.announceSlot }
func (activationOrder) Rank(q *queue) int64      { return q.announceAt }
func (activationOrder) Before(a, b *queue) bool  { return a.name < b.name }

// rise notes that a queue may have come to need a reader, or ceased to.
func (b *Broker) rise(q *queue) {
	if !q.risen {
		q.risen = true
		b.risen = append(b.risen, q)
	}
}

// activate runs after the waiters have had their pick, so what is still ready has no reader.
func (b *Broker) activate() {
	for _, q := range b.risen {
		q.risen = false
		ready, _ := b.schedule.InLine(q.name, b.present())
		needed := ready > 0 && !b.isPaused(q.name) && b.catalog.HasService(q.name)
		if !needed {
			b.unread.Place(q, false)
		} else if q.announceSlot == 0 {
			b.announceWork(q)
		}
	}
	clear(b.risen)
	b.risen = b.risen[:0]
}

func (b *Broker) repeatActivations() {
	for q := b.unread.First(); q != nil && q.announceAt <= b.now; q = b.unread.First() {
		b.announceWork(q)
	}
}

func (b *Broker) announceWork(q *queue) {
	ready, _ := b.schedule.InLine(q.name, b.present())
	activation := &messages.Activation{Service: q.name, ReadyGroups: ready}
	announce(b, messages.Subjects(b.config.Name).Activation(q.name), activation, 0)
	q.announceAt = b.now + int64(messages.ActivationInterval)
	b.unread.Place(q, true)
}
