package replay

import (
	"context"
	"slices"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
)

// LetterRemoval returns the entry that redrove or deleted a dead letter, with that one fact. It
// returns nil if none is kept up to the moment.
func (h *History) LetterRemoval(ctx context.Context, id uint64, until At) (*Entry, error) {
	removes := func(event *events.Event) bool {
		removed := event.GetDeadLetterRemoved()
		return removed != nil && removed.Id == id
	}
	return viewing(ctx, h, func(v *view) (found *Entry, err error) {
		var terms index.Set
		terms.Add(index.Letter(id))
		w := walk{backward: true, wants: anyOf(&terms), each: func(stored Stored) error {
			if !slices.ContainsFunc(stored.Events, removes) {
				return nil
			}
			entry, _, err := v.describe(ctx, stored, removes)
			if err != nil {
				return err
			}
			found = &entry
			return errEnough
		}}
		w.first, w.last, err = v.bounds(ctx, Query{Until: until})
		if err == nil {
			err = v.walk(ctx, w)
		}
		return found, err
	})
}
