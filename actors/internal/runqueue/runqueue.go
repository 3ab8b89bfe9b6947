// Package runqueue runs protoactor actors one at a time, in one order, on the caller's goroutine.
package runqueue

import "math"

// Queue is a protoactor Dispatcher that runs nothing until it is drained. Only one goroutine may
// use it, or send to its actors.
type Queue struct {
	pending []func()
	next    int
}

// Schedule queues a mailbox that has mail.
func (q *Queue) Schedule(run func()) { q.pending = append(q.pending, run) }

// Throughput keeps a mailbox from yielding the processor.
func (q *Queue) Throughput() int { return math.MaxInt }

// Drain runs mailboxes, first in first out, until none has mail. An actor may call it from its
// Receive, to have its children answer before it goes on; its own mail waits until it returns.
func (q *Queue) Drain() {
	for q.next < len(q.pending) {
		run := q.pending[q.next]
		q.pending[q.next] = nil
		q.next++
		run()
	}
	q.pending, q.next = q.pending[:0], 0
}
