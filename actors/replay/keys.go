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
	return iterate(func(pass func(KeyChange) error) error {
		// The messages of several changes are looked for at once.
		const batchChanges = 100
		var batch []KeyChange
		var last *search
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
		err := h.scan(ctx, query, func(sr *search, _ *matcher, raw RawEntry) error {
			changes, err := sr.keyChanges(ctx, raw, scope, key)
			last = sr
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

func (sr *search) keyChanges(ctx context.Context, raw RawEntry, scope, key string) (changes []KeyChange, err error) {
	entry, _, err := sr.describe(ctx, raw, func(event *events.Event) bool {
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
func (sr *search) findArrivals(ctx context.Context, newestFirst []KeyChange) error {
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
	w.each = func(raw RawEntry) error {
		for _, event := range raw.Events {
			id := max(event.GetMessageQueued().GetMessage().GetId(), event.GetDelayEnded().GetId())
			for _, fact := range missing[id] {
				*fact = describer{RawEntry: raw}.fact(event)
			}
			delete(missing, id)
		}
		if len(missing) == 0 {
			return errEnough
		}
		return nil
	}
	return sr.walk(ctx, w)
}
