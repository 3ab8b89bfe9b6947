package runqueue

import (
	"github.com/asynkron/protoactor-go/actor"
)

// mailbox is protoactor's Mailbox for a single goroutine. It spares each message the locks, and
// each actor the ring buffers, of the library's own.
type mailbox struct {
	queue *Queue
	// owner is set for a child.
	owner                actor.Actor
	invoker              actor.MessageInvoker
	system, user         mail
	scheduled, suspended bool
}

// mail is a queue that seldom holds more than one message.
type mail struct {
	first any
	rest  []any
}

func (m *mail) push(message any) {
	if m.first == nil {
		m.first = message
	} else {
		m.rest = append(m.rest, message)
	}
}

func (m *mail) pop() (message any) {
	message = m.first
	m.first = nil
	if len(m.rest) > 0 {
		m.first = m.rest[0]
		m.rest[0] = nil
		m.rest = m.rest[1:]
	}
	return message
}

func (b *mailbox) PostUserMessage(message any) {
	b.user.push(message)
	b.schedule()
}

func (b *mailbox) PostSystemMessage(message any) {
	b.system.push(message)
	b.schedule()
}

func (b *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	b.invoker = invoker
}

func (*mailbox) Start() {}

func (b *mailbox) UserMessageCount() int {
	if b.user.first == nil {
		return 0
	}
	return 1 + len(b.user.rest)
}

func (b *mailbox) schedule() {
	if !b.scheduled {
		b.scheduled = true
		b.queue.pending = append(b.queue.pending, b)
	}
}

// run passes on all the mail that it may, or up to a panic, which goes to the actor's supervisor.
func (b *mailbox) run() {
	var message any
	defer func() {
		if reason := recover(); reason != nil {
			b.invoker.EscalateFailure(reason, message)
		}
	}()
	for {
		switch message = b.system.pop(); message.(type) {
		case *actor.SuspendMailbox:
			b.suspended = true
		case *actor.ResumeMailbox:
			b.suspended = false
		case nil:
			if b.suspended || b.user.first == nil {
				b.scheduled = false
				return
			}
			message = b.user.pop()
			b.invoker.InvokeUserMessage(message)
		default:
			// It may be a restart.
			b.queue.starting = b
			b.invoker.InvokeSystemMessage(message)
		}
	}
}
