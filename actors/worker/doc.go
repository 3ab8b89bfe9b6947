// Package worker runs a service's handlers. It is the reader loop around [client.Client]: it
// receives, renews locks, commits, rolls back and stops.
//
// # Turns
//
// A turn is one run of a handler on one conversation group, which it holds locked. All that the
// handler does through the turn (messages, timers, the group's state, shared state) is one commit,
// made when it returns nil. If it returns an error or panics, none of that has happened, and the
// message comes again after the service's retry delay. [RetryAfter] and [GiveUp] steer that.
//
// A handler may run more than once for a message, though only one run commits. So what it does
// outside the turn, such as a call to a payment provider, needs an idempotency key: a message's
// Dialog and Seq make one.
//
// [Worker] has a typed handler for each message type and a typed state. Beneath it, a [Handler]
// takes a delivery as it is on the wire.
//
// # Strategies
//
// A reader is a goroutine that runs turns, one at a time. Readers come and go with the work, from
// none to [MaxReaders]. A group has one turn at a time, however many processes serve it.
//
//   - Always on: [Serve].
//   - On demand: [OnDemand] gives each reader something costly, such as a child process, and closes
//     it when idle.
//   - Event-based: [ServeOnActivation] sleeps until the broker announces work.
//   - Scheduled: [Drain] works until nothing is ready, and returns.
//
// # Conflicts
//
// A turn is a [client.Store]. What it reads of shared state must still be so at its commit, or
// else the handler runs again, which counts as no attempt. Turns that collide on a key then take
// it one after another. For a counter whose sum the handler does not need, [client.Key.Stage]
// reads nothing and never collides.
//
// # Cancellation
//
// A handler's context carries the values of the one given to [Serve]. It is cancelled when the lock
// is lost, with a [context.Cause] that matches [messages.LockLost]; after [TurnTimeout]; and when a
// stop has lasted for [StopTimeout], with [ErrStopped].
package worker
