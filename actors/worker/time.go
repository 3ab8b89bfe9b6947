package worker

import (
	"time"

	"github.com/parley/parley/messages"
)

// StateTTL has each write of a group's state ask how long that state is to live. The answer
// [client.Never], or 0, keeps it for good, and so does a worker without this function.
//
// The TTL thus follows the state. A later turn that changes it cannot lose the TTL by forgetting it,
// and a state that has become live again does not expire under an old one. A turn that leaves the
// state alone leaves its TTL running, unless it calls [Turn.RenewState].
//
// Only the state expires. The group's timers and dialogs stay, and their turns find the zero value.
func (w *Worker[S]) StateTTL(ttl func(state S) time.Duration) {
	if w.stateTTL != nil {
		panic("worker: StateTTL is called twice")
	}
	w.stateTTL = ttl
}

// RenewState writes the group's state even if it has not changed, so that its TTL starts again. See
// [Worker.StateTTL]. A group without state gets none from this.
func (t *Turn[S]) RenewState() { t.renewed = true }

// write adds the operation that stores an encoded state.
func (t *Turn[S]) write(encoded []byte, ttl func(state S) time.Duration) {
	command := messages.StateCommand{Value: encoded}
	if ttl != nil && string(encoded) != "null" {
		command.TTL = messages.Duration(ttl(t.State))
	}
	t.Add(messages.Op{Kind: messages.OpSetState, StateCommand: command})
}

// Tick returns the time for which a schedule posted the message, at the offset of the schedule's zone.
// Unlike [Tx.Now] it is the same after an outage and at each attempt. It reports false for a message from
// anyone else, whatever its headers say.
func (t *Turn[S]) Tick() (tick time.Time, scheduled bool) {
	if t.Message.From != messages.FromSchedule {
		return time.Time{}, false
	}
	// With Parse, an offset that the host's zone also has would bring that zone along.
	tick, err := time.ParseInLocation(time.RFC3339, t.Message.Headers[messages.HeaderScheduled], time.UTC)
	return tick, err == nil
}
