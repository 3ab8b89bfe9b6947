// Package durable runs a workflow that is written as one Go function, and survives the loss of any process.
//
// # Runs
//
// A run is a conversation group of the function's service, with a name of its caller's choice. Starting it
// twice starts it once. [Service] starts, signals, cancels and awaits runs from Go; any NATS client can do the
// same with post and call.
//
// All that the function does beyond computing goes through its [Run]: [Step], [Call], [Sleep], [Receive],
// [First], [Undo], [Value] and [Loop]. Each of those is recorded with its outcome. A worker that does not have
// the run in memory calls the function anew, and these calls then return what was recorded. So the function
// must ask for the same when it is given the same. It must not read the clock, draw random numbers or do I/O
// outside a step, and must not use its Run from another goroutine. [Forgetting] finds code that does.
//
// A step's result is on disk before the next step begins. A step that was cut short runs again, with the
// same [Attempt.Key].
//
// # Deploying
//
// Records match by name and occurrence, not by position. So steps may be added, moved and removed while runs
// are open. Where code and records cannot be reconciled, that one run is parked with a [ConflictError].
// [Function.Check] tells beforehand what new code will do to each open run.
//
// # Deferred functions
//
// A worker keeps a bounded number of waiting runs in memory. Dropping one runs its function's deferred calls,
// though the run goes on. Durable calls then do nothing and return [ErrEvicted]. Compensate with [Undo].
package durable
