package replay

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// ExportQuery picks the turns of one group or, without Group, of all. Since and Until are as in a [Query].
type ExportQuery struct {
	Service, Group string
	Since, Until   At
}

// Export gives a group's turns, failed ones too, oldest first, for [worker.PastTurn.Rerun]. A turn
// whose transaction held several groups counts for the first, and has only that one's messages.
func (h *History) Export(ctx context.Context, query ExportQuery) iter.Seq2[worker.PastTurn, error] {
	return each(func(pass func(worker.PastTurn) error) error {
		picked := Query{Filter: Filter{Service: query.Service, Group: query.Group}, Since: query.Since, Until: query.Until}
		return h.scan(ctx, picked, func(v *view, _ *matcher, stored Stored) error {
			if cause := stored.Cause; cause.GetName() != query.Service || !matches(query.Group, cause.GetGroup()) || len(cause.GetReceived()) == 0 {
				return nil
			}
			turn, err := v.pastTurn(ctx, stored)
			if err != nil || len(turn.Delivery.Messages) == 0 {
				return err
			}
			return pass(turn)
		})
	})
}

func (v *view) pastTurn(ctx context.Context, stored Stored) (worker.PastTurn, error) {
	cause := stored.Cause
	turn := worker.PastTurn{Position: stored.Position, Outcome: worker.Committed, Refused: cause.Refused}
	turn.Service, turn.Time = cause.Name, events.Time(cmp.Or(cause.HandlerTime, stored.Time))
	var handled []uint64
	for _, event := range stored.Events {
		if consumed := event.GetMessageConsumed(); consumed != nil {
			handled = append(handled, consumed.Id)
		} else if failed := event.GetMessageFailed(); failed != nil {
			handled, turn.Outcome, turn.Failure = append(handled, failed.Message.Id), worker.Failed, failed.Failure.Reason
		}
	}
	mask, err := v.mask(ctx, v.oldest().Position)
	if err != nil {
		return turn, err
	}
	var changed []placedRead
	err = v.lendState(ctx, stored.Position-1, func(before *state) error {
		given, err := before.LookAtTurn(cause.Name, cause.Group, handled)
		if err != nil {
			return err
		}
		turn.Delivery, turn.Timers = given.Delivery, given.Timers
		for _, read := range keysUsed(stored) {
			key, err := before.LookAtKey(read.Scope(cause), read.Key)
			if err != nil {
				return err
			}
			if key == nil || events.Due(events.Nanos(key.ExpiresAt), stored.Time) {
				key = &messages.Key{}
			}
			switch {
			case turn.Outcome == worker.Committed || key.Version == read.Version:
				turn.Reads = append(turn.Reads, shownRead(mask, cause, read, key))
			case read.Version == 0:
				turn.Reads = append(turn.Reads, worker.Read{Key: read.Key, Global: read.Global})
			case before.PositionOf(read.Version) < stored.Position:
				changed = append(changed, placedRead{read, before.PositionOf(read.Version)})
			}
		}
		if turn.Outcome == worker.Committed {
			return addOps(&turn, stored, mask)
		}
		return nil
	})
	if err != nil {
		return turn, err
	}
	// Nothing keeps a key from changing between a read and a rollback.
	for _, read := range changed {
		key, err := v.keyVersion(ctx, read.Scope(cause), read)
		if err != nil {
			return turn, err
		}
		if key != nil {
			turn.Reads = append(turn.Reads, shownRead(mask, cause, read.Read, key))
		}
	}
	return turn, nil
}

// placedRead is a read, with the position of the entry that made its version.
type placedRead struct {
	*events.Read
	position uint64
}

// keysUsed returns each key that an entry read or wrote, once.
func keysUsed(stored Stored) []*events.Read {
	used := slices.Clone(stored.Cause.Reads)
	for _, event := range stored.Events {
		if set := event.GetKeySet(); set != nil {
			used = append(used, &events.Read{Global: event.Name == "", Key: set.Key})
		}
	}
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(used, func(read *events.Read) bool {
		id := [2]string{read.Scope(stored.Cause), read.Key}
		again := seen[id]
		seen[id] = true
		return again
	})
}

func shownRead(mask Mask, cause *events.Cause, read *events.Read, key *messages.Key) worker.Read {
	shown := worker.Read{Key: read.Key, Global: read.Global, Value: key.Value, Version: key.Version, ExpiresAt: key.ExpiresAt}
	if key.Version != 0 && (key.Secret || mask.Hides(read.Scope(cause), read.Key, key.Version)) {
		shown.Value, shown.Masked = nil, true
	}
	return shown
}

// keyVersion returns a key as the entry that made a version left it, or nil if that is not kept.
func (v *view) keyVersion(ctx context.Context, scope string, read placedRead) (key *messages.Key, err error) {
	at := AtPosition(read.position)
	for stored, err := range v.Scan(ctx, Query{Filter: Filter{Key: read.Key}, Since: at, Until: at}) {
		if errors.Is(err, persistence.ErrTrimmed) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, event := range stored.Events {
			if set := event.GetKeySet(); set.GetKey() == read.Key && event.Name == scope {
				key = &messages.Key{Value: stored.Body(set.Body), Secret: set.Secret, Version: set.Version, ExpiresAt: events.Time(set.ExpiresAt)}
			}
		}
	}
	return key, nil
}
