package runqueue

import (
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// Ask is a message whose answer is written into it. A future would need a goroutine and a timer.
type Ask[Command any] struct {
	Command Command
	// Failure stays nil unless the actor panicked.
	Failure error
}

// State is what an actor owns. It lives outside the actor, so it is intact when a panic restarts that.
type State[Command any] interface {
	Run(Command)
}

// Child is an actor that runs each command it is asked. It holds its mailbox, so that whoever holds
// the child reaches that without the lookups behind a PID. It must not be copied once spawned.
type Child[Command any] struct {
	PID     *actor.PID
	mailbox mailbox
	state   State[Command]
}

// Spawn starts the actor under a parent, which supervises it.
func (c *Child[Command]) Spawn(parent actor.Context, queue *Queue, state State[Command]) {
	c.mailbox.queue, c.mailbox.owner, c.state = queue, c, state
	c.PID = queue.spawn(parent, &c.mailbox)
}

// Send puts a message in the actor's mailbox.
func (c *Child[Command]) Send(ask *Ask[Command]) { c.mailbox.PostUserMessage(ask) }

// Receive implements [actor.Actor].
func (c *Child[Command]) Receive(ctx actor.Context) {
	ask, ok := ctx.Message().(*Ask[Command])
	if !ok {
		return
	}
	defer func() {
		if reason := recover(); reason != nil {
			// The stack is gone by the time the supervisor hears of the panic.
			ask.Failure = fmt.Errorf("%v\n%s", reason, debug.Stack())
			panic(reason)
		}
	}()
	c.state.Run(ask.Command)
}
