// Package content is what the rows of all owners are made of: bodies, messages and inboxes. It keeps
// the account of the room that they take.
package content

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// Holdings are the bodies and messages of one broker.
type Holdings struct {
	Change *change.Change
	Clock  change.Clock
	ledger
	bodies
	inboxes *table.Order[*Message]
}

// New adds the tables of content to a set.
func New(set *table.Set, current *change.Change) *Holdings {
	const inboxWidth = 8
	return &Holdings{
		Change: current, Clock: change.NewClock(set), ledger: newLedger(set), bodies: newBodies(set),
		inboxes: table.NewOrder(set, inboxWidth, MessageFields),
	}
}

// Keep ends an entry that will not be undone.
func (h *Holdings) Keep() {
	h.postCharges()
	h.deleteUnheld()
	h.Forget()
}

// Forget ends an entry whose rows have been undone.
func (h *Holdings) Forget() {
	h.charges = h.charges[:0]
	h.growth = 0
	h.unheld = h.unheld[:0]
	h.ofEntry = nil
	h.read = nil
}

// Writer takes the events that rebuild rows.
type Writer interface {
	// AddBody returns the index by which the next event refers to a body.
	AddBody(body Body) uint32
	Add(event *events.Event)
}
