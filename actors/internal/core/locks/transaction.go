package locks

import (
	"cmp"
	"math"
	"slices"

	"github.com/parley/parley/actors/internal/core/change"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/heap"
	"github.com/parley/parley/messages/events"
)

// Transaction holds groups until it commits, rolls back or lapses. It lives in memory only.
type Transaction struct {
	Service, Client string
	BeganAt         int64
	LockedUntil     int64
	// Grants has one for each receive, in order.
	Grants []*Grant

	slot heap.Slot
	// shown caches the ids that the last grant and its ancestors have shown.
	shown map[uint64]bool
	// drained has the grants whose groups had nothing more to show when they were last looked at.
	drained map[group.Name]*Grant
}

// Number is that of its first grant.
func (t *Transaction) Number() uint64 { return t.Grants[0].number }

// Latest returns its last grant.
func (t *Transaction) Latest() *Grant { return t.Grants[len(t.Grants)-1] }

// Groups returns those that it holds, each once, in the order in which it took them.
func (t *Transaction) Groups() []group.Name {
	var names []group.Name
	for _, g := range t.Grants {
		if !g.RepeatsGroup {
			names = append(names, g.Group)
		}
	}
	return names
}

// HasShown reports whether a transaction, which may be nil, has delivered a message.
func (t *Transaction) HasShown(id uint64) bool {
	return t != nil && slices.ContainsFunc(t.Grants, func(g *Grant) bool {
		return slices.ContainsFunc(g.Refs, func(ref group.Ref) bool { return ref.ID == id })
	})
}

// Grant is what one token of a transaction stands for: a delivery, and its parent, which is the grant of the token
// that the receive came with. A commit consumes only its own token's line of grants, so a delivery whose reply was
// lost is never consumed.
type Grant struct {
	*Transaction
	Group group.Name
	Refs  []group.Ref
	// Held counts the refs of this grant and its ancestors.
	Held int
	// RepeatsGroup tells that an earlier grant has the same group.
	RepeatsGroup bool

	number    uint64
	parent    *Grant
	ancestors int
	// drainedUntil is 0 unless it is among the transaction's drained grants.
	drainedUntil change.Deadline
}

// MarkDrained notes that the grant's group has nothing more to show until it changes, or until its next
// deadline, which may be none. A transaction of many groups thus need not read them all at each receive.
func (g *Grant) MarkDrained(until change.Deadline) {
	if g.drained == nil {
		g.drained = map[group.Name]*Grant{}
	}
	g.drained[g.Group] = g
	g.drainedUntil = cmp.Or(until, math.MaxInt64)
}

// IsDrained reports whether [Grant.MarkDrained] still holds.
func (g *Grant) IsDrained(now change.Deadline) bool { return g.drainedUntil > now }

// GroupChanged notes that a group which the transaction holds may have more to show.
func (t *Transaction) GroupChanged(name group.Name) {
	if g := t.drained[name]; g != nil {
		g.drainedUntil = 0
	}
}

// Serial is the grant's own number.
func (g *Grant) Serial() uint64 { return g.number }

// Lineage returns the grant and its ancestors, first received first.
func (g *Grant) Lineage() []*Grant {
	if g.parent == nil {
		return g.Grants[:1]
	}
	var grants []*Grant
	for ; g != nil; g = g.parent {
		grants = append(grants, g)
	}
	slices.Reverse(grants)
	return grants
}

// IsComplete reports whether the grant has been shown all that its transaction has.
func (g *Grant) IsComplete() bool { return g.ancestors+1 == len(g.Grants) }

// ShownIDs returns those of the messages that a grant, which may be nil, stands for.
func (g *Grant) ShownIDs() map[uint64]bool {
	if g == nil {
		return nil
	}
	latest := g == g.Latest()
	if latest && g.shown != nil {
		return g.shown
	}
	shown := make(map[uint64]bool, g.Held)
	for _, earlier := range g.Lineage() {
		for _, ref := range earlier.Refs {
			shown[ref.ID] = true
		}
	}
	if latest {
		g.shown = shown
	}
	return shown
}

// ShownByGroup returns the groups that have shown messages to a grant, in order, and those messages.
func (g *Grant) ShownByGroup() (groups []group.Name, refs map[group.Name][]group.Ref) {
	refs = map[group.Name][]group.Ref{}
	for _, earlier := range g.Lineage() {
		if len(refs[earlier.Group]) == 0 && len(earlier.Refs) > 0 {
			groups = append(groups, earlier.Group)
		}
		refs[earlier.Group] = append(refs[earlier.Group], earlier.Refs...)
	}
	return groups, refs
}

// FillCause adds to a cause what the token's holder had received.
func (g *Grant) FillCause(cause *events.Cause) *events.Cause {
	cause.Group = g.Grants[0].Group.Name
	cause.Received = slices.Grow(cause.Received, g.Held)
	for _, earlier := range g.Lineage() {
		for _, ref := range earlier.Refs {
			cause.Received = append(cause.Received, ref.ID)
		}
	}
	return cause
}
