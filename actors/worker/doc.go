// Package worker runs a service's handlers. It is the reader loop around [client.Client]: it
// receives, renews locks, commits, rolls back and stops.
//
// # Turns
//
// A turn is one run of a handler on one conversation group, which it holds locked. All that the
// handler does through the turn (messages, timers, the group's state, shared state) is one commit,
// made when it returns nil. If it returns an error or panics, none of that has happened, and the
// message comes again after the service's retry delay. [RetryAfter] and [GiveUp] steer that,
// and [NotForMe] leaves the message to another worker.
//
// A handler may run more than once for a message, though only one run commits. So what it does
// outside the turn, such as a call to a payment provider, needs an idempotency key: the message's
// [messages.Message.ID]. It is the same at each attempt and after a redrive, and no other message has it.
//
// [Worker] has a typed handler for each message type and a typed state. Beneath it, a [Handler]
// takes a delivery as it is on the wire.
//
// # Versions side by side
//
// The fields of a stored state that a [Worker]'s type lacks are written back with it, at any depth.
// They stay with the struct field or map entry that holds them, and follow an element of a slice
// that is unchanged, keeps its field ID, or keeps its place and its strings while one other field
// changes. Where a change leaves it open whose they are, the turn is left to another worker.
// A field of the type [client.Dropped] is removed on purpose, and [Turn.ClearState] removes all.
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
// it one after another: each reads what the one before has written, and their commits share a disk
// write. One that has read a write which then fails is run again.
//
// For a counter whose sum the handler does not need, [client.Key.Stage] reads nothing and never
// collides. A turn that can never win, or has lost 144 times in a row, fails with the conflict as
// its reason.
//
// # Limits
//
// A service's limits are in the catalog, and hold over all its workers. Under a rate, each delivery
// is one run of the handler on one message: a turn that has to run again goes back to the broker.
//
// # Cancellation
//
// A handler's context carries the values of the one given to [Serve]. It is cancelled when the lock
// is lost, with a [context.Cause] that matches [messages.LockLost]; after [TurnTimeout]; and when a
// stop has lasted for [StopTimeout], with [ErrStopped].
package worker
