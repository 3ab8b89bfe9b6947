package runqueue

import (
	"fmt"
	"hash/maphash"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// Ask is a message whose answer is written into it. A future would need a goroutine and a timer.
type Ask[Command any] struct {
	Command Command
	// Failure stays nil unless the actor panicked.
	Failure error
}

// Failure describes a panic that has just been recovered, with its stack.
func Failure(reason any) error {
	if err, isError := reason.(error); isError {
		return fmt.Errorf("%w\n%s", err, debug.Stack())
	}
	return fmt.Errorf("%v\n%s", reason, debug.Stack())
}

// Activation is what a virtual actor has in memory. It may be lost at any time, so all that matters
// is in the actor's rows.
type Activation[Name comparable, Command any] interface {
	// Activate forgets the actor that it was, and becomes another.
	Activate(name Name)
	Run(command Command)
}

// hostCount bounds the active actors of one kind. Activating one is cheaper than reaching a child that
// has left the processor's cache.
const hostCount = 64

// Virtual is all the actors of one kind. Each always exists: its first message activates it in a
// child of the queue's parent, and it is passivated when another needs that child.
type Virtual[Name comparable, Command any] struct {
	queue *Queue
	new   func() Activation[Name, Command]
	seed  maphash.Seed
	hosts [hostCount]*host[Name, Command]
	last  *host[Name, Command]
	ask   Ask[Command]
}

// host is a protoactor actor. It holds its mailbox, which spares a message the lookups behind a PID.
type host[Name comparable, Command any] struct {
	mailbox    mailbox
	name       Name
	activation Activation[Name, Command]
}

// NewVirtual returns the actors whose activations come from a function.
func NewVirtual[Name comparable, Command any](
	queue *Queue, create func() Activation[Name, Command],
) *Virtual[Name, Command] {
	return &Virtual[Name, Command]{queue: queue, new: create, seed: maphash.MakeSeed()}
}

// Ask has an actor run a command before it returns. If the actor panics, so does Ask, and the
// supervisor restarts the child once the parent's own message is done.
func (v *Virtual[Name, Command]) Ask(name Name, command Command) {
	if v.last == nil || v.last.name != name {
		v.last = v.activate(name)
	}
	v.ask = Ask[Command]{Command: command}
	v.last.mailbox.PostUserMessage(&v.ask)
	v.queue.Drain()
	if v.ask.Failure != nil {
		panic(v.ask.Failure)
	}
}

func (v *Virtual[Name, Command]) activate(name Name) *host[Name, Command] {
	index := maphash.Comparable(v.seed, name) % hostCount
	h := v.hosts[index]
	switch {
	case h == nil:
		h = &host[Name, Command]{activation: v.new()}
		h.mailbox = mailbox{queue: v.queue, owner: h}
		v.queue.spawn(&h.mailbox)
		v.hosts[index] = h
	case h.name == name:
		return h
	}
	h.name = name
	h.activation.Activate(name)
	return h
}

// Receive implements [actor.Actor].
func (h *host[Name, Command]) Receive(ctx actor.Context) {
	ask, ok := ctx.Message().(*Ask[Command])
	if !ok {
		return
	}
	defer func() {
		if reason := recover(); reason != nil {
			// The stack is gone by the time the supervisor hears of the panic.
			ask.Failure = Failure(reason)
			h.activation.Activate(h.name)
			panic(reason)
		}
	}()
	h.activation.Run(ask.Command)
}
