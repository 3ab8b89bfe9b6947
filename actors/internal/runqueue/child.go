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

// Child returns the props of an actor that runs each command it is asked. The actor's state lives
// in run, so it is intact when a panic restarts the actor.
func Child[Command any](queue *Queue, run func(Command)) *actor.Props {
	return actor.PropsFromFunc(func(ctx actor.Context) {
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
		run(ask.Command)
	}, queue.Options()...)
}
