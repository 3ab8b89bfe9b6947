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
	// Views has one for each receive, in order.
	Views []*View

	slot heap.Slot
	// shown caches the ids that the last view and its ancestors have shown.
	shown map[uint64]bool
	// drained has the views whose groups had nothing more to show when they were last looked at.
	drained map[group.Name]*View
}

// Number is that of its first view.
func (t *Transaction) Number() uint64 { return t.Views[0].number }

// Latest returns its last view.
func (t *Transaction) Latest() *View { return t.Views[len(t.Views)-1] }

// Groups returns those that it holds, each once, in the order in which it took them.
func (t *Transaction) Groups() []group.Name {
	var names []group.Name
	for _, v := range t.Views {
		if !v.Repeats {
			names = append(names, v.Group)
		}
	}
	return names
}

// HasShown reports whether a transaction, which may be nil, has delivered a message.
func (t *Transaction) HasShown(id uint64) bool {
	return t != nil && slices.ContainsFunc(t.Views, func(v *View) bool {
		return slices.ContainsFunc(v.Refs, func(ref group.Ref) bool { return ref.ID == id })
	})
}

// View is what one token of a transaction stands for: a delivery, and all that the token with which
// it was asked for stood for. A delivery whose reply was lost is thus never consumed.
type View struct {
	*Transaction
	Group group.Name
	Refs  []group.Ref
	// Held counts the refs of this view and its ancestors.
	Held int
	// Repeats tells that an earlier view has the same group.
	Repeats bool

	number    uint64
	parent    *View
	ancestors int
	// drainedUntil is 0 unless it is among the transaction's drained views.
	drainedUntil change.Deadline
}

// MarkDrained notes that the view's group has nothing more to show until it changes, or until its next
// deadline, which may be none. A transaction of many groups thus need not read them all at each receive.
func (v *View) MarkDrained(until change.Deadline) {
	if v.drained == nil {
		v.drained = map[group.Name]*View{}
	}
	v.drained[v.Group] = v
	v.drainedUntil = cmp.Or(until, math.MaxInt64)
}

// IsDrained reports whether that still holds.
func (v *View) IsDrained(now change.Deadline) bool { return v.drainedUntil > now }

// GroupChanged is for a group that the transaction holds.
func (t *Transaction) GroupChanged(name group.Name) {
	if v := t.drained[name]; v != nil {
		v.drainedUntil = 0
	}
}

// Serial is the view's own number.
func (v *View) Serial() uint64 { return v.number }

// Lineage returns the view and its ancestors, first received first.
func (v *View) Lineage() []*View {
	if v.parent == nil {
		return v.Views[:1]
	}
	var views []*View
	for ; v != nil; v = v.parent {
		views = append(views, v)
	}
	slices.Reverse(views)
	return views
}

// IsComplete reports whether the view has been shown all that its transaction has.
func (v *View) IsComplete() bool { return v.ancestors+1 == len(v.Views) }

// ShownIDs returns those of the messages that a view, which may be nil, stands for.
func (v *View) ShownIDs() map[uint64]bool {
	if v == nil {
		return nil
	}
	latest := v == v.Latest()
	if latest && v.shown != nil {
		return v.shown
	}
	shown := make(map[uint64]bool, v.Held)
	for _, earlier := range v.Lineage() {
		for _, ref := range earlier.Refs {
			shown[ref.ID] = true
		}
	}
	if latest {
		v.shown = shown
	}
	return shown
}

// ShownByGroup returns the groups that have shown messages to a view, in order, and those messages.
func (v *View) ShownByGroup() (groups []group.Name, refs map[group.Name][]group.Ref) {
	refs = map[group.Name][]group.Ref{}
	for _, earlier := range v.Lineage() {
		if len(refs[earlier.Group]) == 0 && len(earlier.Refs) > 0 {
			groups = append(groups, earlier.Group)
		}
		refs[earlier.Group] = append(refs[earlier.Group], earlier.Refs...)
	}
	return groups, refs
}

// Explain adds to a cause what the token's holder had received.
func (v *View) Explain(cause *events.Cause) *events.Cause {
	cause.Group = v.Views[0].Group.Name
	cause.Received = slices.Grow(cause.Received, v.Held)
	for _, earlier := range v.Lineage() {
		for _, ref := range earlier.Refs {
			cause.Received = append(cause.Received, ref.ID)
		}
	}
	return cause
}
