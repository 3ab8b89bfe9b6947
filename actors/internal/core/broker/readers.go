package broker

import (
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/heap"
)

// readers is who waits for work, and which services have work that nobody waits for.
type readers struct {
	queues  map[string]*queue
	waiters heap.Heap[waiter, waiterOrder]
	// notified are the waiters who should try to receive again.
	notified []*waitList
	// toRecheck are the queues whose need of a reader may have changed.
	toRecheck []*queue
	// unattended are the queues with work and no reader, by when their next activation is due.
	unattended heap.Heap[queue, activationOrder]
}

// queue is the readers of one service.
type queue struct {
	name string
	// waiters are filed under the group that they wait for, or under anyGroup. readers counts them.
	waiters map[string]*waitList
	readers int
	// announceAt is when its next activation is due.
	announceAt   int64
	announceSlot heap.Slot
	needsRecheck bool
}

func (r *readers) queue(service string) *queue {
	q := r.queues[service]
	if q == nil {
		q = &queue{name: service, waiters: map[string]*waitList{}}
		r.queues[service] = q
	}
	return q
}

// groupChanged hears of each group that the scheduler has filed.
func (b *Broker) groupChanged(name group.Name, holder uint64) {
	if holder != 0 {
		b.locks.Transaction(holder).GroupChanged(name)
	}
	q := b.queue(name.Owner)
	b.recheckActivation(q)
	if q.readers > 0 {
		b.notify(q, name.Name)
		b.notify(q, anyGroup)
	}
}
