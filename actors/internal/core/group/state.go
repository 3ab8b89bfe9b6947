package group

import (
	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// State is the value that a group keeps between turns. The zero value is none.
type State struct {
	content.Body
	Version uint64
	// Deadline is 0 unless it has a TTL.
	Deadline change.Deadline
}

func (s *State) fields(c *table.Codec) {
	s.Fields(c)
	table.Number(c, &s.Version)
	table.Number(c, &s.Deadline)
}

// State returns a group's state, even if its TTL has just run out.
func (all *Groups) State(name Name) State {
	if h := all.headers.Get(name); h != nil {
		return h.state
	}
	return State{}
}

// LivingState is like [Groups.State], and takes one whose TTL has run out for none.
func (all *Groups) LivingState(name Name, now int64) State {
	if state := all.State(name); !all.clock.Due(state.Deadline, now) {
		return state
	}
	return State{}
}

// HasOnlyState reports whether a group has state, but no dialog and no timer.
func (all *Groups) HasOnlyState(name Name) bool {
	h := all.headers.Get(name)
	return h != nil && h.lanes.Len() == 0
}

// SetState replaces the group's state, and its TTL. Nil clears it.
type SetState struct {
	Value     []byte
	ExpiresAt int64
	IfVersion *uint64

	Refusal *messages.Error
}

func (s *SetState) run(g *group) {
	if s.IfVersion != nil {
		if found := g.LivingState(g.name, g.current.Time).Version; found != *s.IfVersion {
			s.Refusal = messages.Conflict.Errorf("the state of group %s is at version %d, not %d (0 means absent); "+
				"read it again", messages.Quote(g.name.Name), found, *s.IfVersion)
			return
		}
	}
	if s.Value == nil || g.clock.Due(g.header().state.Deadline, g.current.Time) {
		g.dropRecordsWithState()
	}
	if s.Value != nil {
		event := g.current.Arena().SetState(g.current.AddBody(s.Value), g.current.Version())
		event.GetStateSet().ExpiresAt = s.ExpiresAt
		g.emit(event)
	} else if g.header().state.Exists() {
		g.emit(g.current.Arena().SetState(0, 0))
	}
}

func (g *group) expireState() {
	g.dropRecordsWithState()
	g.emit(&events.Event{Fact: &events.Event_StateSet{StateSet: &events.StateSet{Expired: true}}})
}

func (g *group) applyStateSet(h *header, set *events.StateSet) {
	account := content.Account{Name: g.name.Owner, Kind: content.GroupState}
	nameBytes := len(g.name.Owner) + len(g.name.Name)
	before := h.state.Body
	if before.Exists() {
		g.holdings.Release(before, account)
		g.holdings.Charge(account, -1, nameBytes)
	}
	h.state = State{g.holdings.Hold(set.Body, account), set.Version, g.clock.Deadline(set.ExpiresAt)}
	if h.state.Exists() {
		g.holdings.Charge(account, 1, nameBytes)
	}
	if set.ActiveAt != 0 {
		h.activeAt = g.clock.Deadline(set.ActiveAt)
	}
	g.StateChanged(g.name, h.state.Body)
}
