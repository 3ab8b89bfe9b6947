// Package runqueue runs protoactor actors one at a time, in one order, on the caller's goroutine.
package runqueue

import (
	"github.com/asynkron/protoactor-go/actor"
)

// Queue runs no actor until it is drained. Only one goroutine may use it, or send to its actors.
type Queue struct {
	// Parent is the context of the actor that spawns and supervises the others.
	Parent actor.Context

	pending []*mailbox
	next    int
	// All children have the same props, which are read for every message. Starting tells those
	// which child is meant.
	props    *actor.Props
	starting *mailbox
}

func (q *Queue) spawn(child *mailbox) {
	if q.props == nil {
		q.props = actor.PropsFromProducer(
			func() actor.Actor { return q.starting.owner },
			actor.WithMailbox(func() actor.Mailbox { return q.starting }))
	}
	q.starting = child
	q.Parent.Spawn(q.props)
}

// Option puts an actor on the queue.
func (q *Queue) Option() actor.PropsOption {
	return actor.WithMailbox(func() actor.Mailbox { return &mailbox{queue: q} })
}

// Drain runs mailboxes, first in first out, until none has mail. An actor may call it from its
// Receive, to have its children answer before it goes on; its own mail waits until it returns.
func (q *Queue) Drain() {
	for q.next < len(q.pending) {
		box := q.pending[q.next]
		q.pending[q.next] = nil
		q.next++
		for box.scheduled {
			box.run()
		}
	}
	q.pending = q.pending[:0]
	q.next = 0
}
