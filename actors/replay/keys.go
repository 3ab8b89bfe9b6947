package replay

import (
	"context"
	"iter"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
)

// KeyChange is one change of a key.
type KeyChange struct {
	Point
	Cause
	// Change is a fact of the kind [KeySet], [KeyExtended], [KeyRemoved] or [KeyExpired].
	Change Fact `json:"change"`
	// On are the messages that the caller consumed with it, each as the fact of its arrival or, if
	// that has been trimmed, of its consumption.
	On []Fact `json:"on,omitzero"`
}

// KeyHistory gives the changes of a key of a [Scope], newest first, up to a moment.
func (h *History) KeyHistory(ctx context.Context, scope, key string, until At) iter.Seq2[KeyChange, error] {
	return each(func(pass func(KeyChange) error) error {
		// The messages of several changes are looked for at once.
		const batchChanges = 100
		var batch []KeyChange
		var last *view
		flush := func() error {
			defer func() { batch = nil }()
			if err := last.findArrivals(ctx, batch); err != nil {
				return err
			}
			for _, change := range batch {
				if err := pass(change); err != nil {
					return err
				}
			}
			return nil
		}
		query := Query{Filter: Filter{Key: key}, Until: until, Backward: true}
		err := h.scan(ctx, query, func(v *view, _ *matcher, stored Stored) error {
			changes, err := v.keyChanges(ctx, stored, scope, key)
			last = v
			batch = append(batch, changes...)
			if err != nil || len(batch) < batchChanges {
				return err
			}
			return flush()
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		return flush()
	})
}

func (v *view) keyChanges(ctx context.Context, stored Stored, scope, key string) (changes []KeyChange, err error) {
	entry, _, err := v.describe(ctx, stored, func(event *events.Event) bool {
		return event.GetMessageConsumed() != nil || event.Name == scope && event.Key() == key
	})
	consumed := slices.DeleteFunc(slices.Clone(entry.Facts), func(fact Fact) bool { return fact.Kind != Consumed })
	for _, fact := range slices.Backward(entry.Facts) {
		switch fact.Kind {
		case KeyExpired:
			// A command that finds the key expired is not what made it expire.
			changes = append(changes, KeyChange{Point: entry.Point, Cause: describeCause(nil), Change: fact})
		case KeySet, KeyExtended, KeyRemoved:
			on := append([]Fact(nil), consumed...)
			changes = append(changes, KeyChange{Point: entry.Point, Cause: entry.Cause, Change: fact, On: on})
		default:
		}
	}
	return changes, err
}

// findArrivals puts the arrival of each message in the place of its consumption.
func (v *view) findArrivals(ctx context.Context, newestFirst []KeyChange) error {
	var terms index.Set
	missing := map[uint64][]*Fact{}
	for _, change := range newestFirst {
		for i := range change.On {
			fact := &change.On[i]
			missing[fact.Message] = append(missing[fact.Message], fact)
			if fact.Timer != "" {
				terms.Add(index.Group(fact.Group))
			} else {
				terms.Add(index.Dialog(events.ParseDialog(fact.Dialog)))
			}
		}
	}
	if len(missing) == 0 {
		return nil
	}
	w := walk{last: newestFirst[0].Position, backward: true, wants: anyOf(&terms)}
	w.each = func(stored Stored) error {
		for _, event := range stored.Events {
			id := max(event.GetMessageQueued().GetMessage().GetId(), event.GetDelayEnded().GetId())
			for _, fact := range missing[id] {
				*fact = teller{Stored: stored}.fact(event)
			}
			delete(missing, id)
		}
		if len(missing) == 0 {
			return errEnough
		}
		return nil
	}
	return v.walk(ctx, w)
}
