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
	return searching(ctx, h, func(sr *search) (found *Entry, err error) {
		var terms index.Set
		terms.Add(index.Letter(id))
		w := walk{backward: true, wants: anyOf(&terms), each: func(raw RawEntry) error {
			if !slices.ContainsFunc(raw.Events, removes) {
				return nil
			}
			entry, _, err := sr.describe(ctx, raw, removes)
			if err != nil {
				return err
			}
			found = &entry
			return errEnough
		}}
		w.first, w.last, err = sr.bounds(ctx, Query{Until: until})
		if err == nil {
			err = sr.walk(ctx, w)
		}
		return found, err
	})
}
