package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// maxLookBack bounds the entries of a group in which [History.LookBack] searches.
const maxLookBack = 100

// explainExpiries tells what a group will lose unless its service acts.
func (q *inquiry) explainExpiries(ctx context.Context, at Finding, group *messages.Group) error {
	if group.Deadline.IsZero() {
		return nil
	}
	if !group.StateExpiresAt.IsZero() {
		q.find(at, StateWillExpire, "has state that expires at "+formatTime(group.StateExpiresAt)+".")
	}
	endpoints, err := endpointsOf(ctx, q.aboutGroup(at), at.Service, group)
	if err != nil {
		return err
	}
	leaving := slices.DeleteFunc(endpoints, func(side messages.PlacedEndpoint) bool { return side.GoneAt.IsZero() })
	if len(leaving) == 0 {
		return nil
	}
	first := slices.MinFunc(leaving, func(a, b messages.PlacedEndpoint) int { return a.GoneAt.Compare(b.GoneAt) })
	at.Dialog = first.Dialog
	at.Handle = first.Handle
	text := fmt.Sprintf("has until %s to end its side of %s.", formatTime(first.GoneAt), first.Dialog)
	q.find(at, SideWillGo, text+" Then that goes by itself, and leaves what is unread as dead letters.")
	return nil
}

// isExpiry reports whether a group's next deadline is one that [inquiry.explainExpiries] tells of.
func isExpiry(group *messages.Group, endpoints []messages.PlacedEndpoint) bool {
	goesThen := func(side messages.PlacedEndpoint) bool { return side.GoneAt.Equal(group.Deadline) }
	return group.StateExpiresAt.Equal(group.Deadline) || slices.ContainsFunc(endpoints, goesThen)
}

// NeedsHistory reports whether nothing holds up the group that was asked about, so that what it has
// lost may be the answer.
func (e *Explanation) NeedsHistory() bool {
	return len(e.Findings) > 0 &&
		slices.Contains([]Obstacle{IsAbsent, IsIdle, WaitsForTimer, StateWillExpire}, e.Findings[0].Obstacle)
}

// LookBack adds to an explanation that [Explanation.NeedsHistory] what its group has lost of late: its state to a
// TTL, and a side that nobody had ended. [Why] does so by itself for a [Moment].
func (h *History) LookBack(ctx context.Context, explanation *Explanation, until At) error {
	if !explanation.NeedsHistory() {
		return nil
	}
	first := &explanation.Findings[0]
	at := Finding{Broker: first.Broker, Service: first.Service, Group: first.Group}
	state, side, err := h.lastChanges(ctx, at.Service, at.Group, until)
	// The moment may be the oldest that is kept.
	if err != nil && !errors.Is(err, persistence.ErrTrimmed) {
		return err
	}
	q := &inquiry{Explanation: *explanation}
	if state.Kind == StateExpired {
		q.find(at, StateHasExpired, "had state, which expired at "+formatTime(state.Time)+".")
	}
	if side.Forced {
		at.Dialog = side.Dialog
		q.find(at, SideHasGone, side.Text+", at "+formatTime(side.Time)+".")
	}
	*explanation = q.Explanation
	return nil
}

// pastFact is a fact with the time of its entry.
type pastFact struct {
	Fact
	Time time.Time
}

// lastChanges returns the latest change of a group's state, and the latest side that was taken from it.
func (h *History) lastChanges(ctx context.Context, service, group string, until At) (state, side pastFact, _ error) {
	left := maxLookBack
	query := Query{Filter: Filter{Service: service, Group: group}, Until: until, Backward: true}
	for entry, err := range h.Log(ctx, query) {
		if err != nil {
			return state, side, err
		}
		for _, fact := range slices.Backward(entry.Facts) {
			switch {
			case fact.Service != service || fact.Group != group:
			case state.Kind == "" && (fact.Kind == StateSet || fact.Kind == StateExpired):
				state = pastFact{fact, entry.Time}
			case !side.Forced && fact.Forced:
				side = pastFact{fact, entry.Time}
			}
		}
		left--
		if left == 0 {
			break
		}
	}
	return state, side, nil
}
