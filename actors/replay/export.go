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
	return iterate(func(pass func(worker.PastTurn) error) error {
		e := &export{ExportQuery: query, pass: pass}
		if err := e.survey(ctx, h); err != nil || e.first == 0 {
			return err
		}
		_, err := searching(ctx, h, func(sr *search) (none struct{}, _ error) { return none, e.replay(ctx, sr) })
		return unlessEnough(err)
	})
}

// export reads the turns twice: first to learn which parts of the state they used, and then to rebuild those parts.
type export struct {
	ExportQuery
	pass func(worker.PastTurn) error
	used subject
	// first and last are the positions of turns, or 0 if there is none.
	first, last uint64
}

func (e *export) isTurn(raw RawEntry) bool {
	cause := raw.Cause
	return cause.GetName() == e.Service && matches(e.Group, cause.GetGroup()) && len(cause.GetReceived()) > 0 &&
		!events.Time(raw.Time).Before(e.Since.time)
}

func (e *export) survey(ctx context.Context, h *History) error {
	// With more keys than this it takes their whole scopes, which are kept on disk.
	const mostKeys = 10_000
	e.used = subject{
		service:   e.Service,
		group:     e.Group,
		endpoints: map[events.EndpointID]bool{},
		keys:      map[scopedKey]bool{},
	}
	picked := Query{Filter: Filter{Service: e.Service, Group: e.Group}, Since: e.Since, Until: e.Until}
	return h.scan(ctx, picked, func(_ *search, _ *matcher, raw RawEntry) error {
		if e.isTurn(raw) {
			e.first = cmp.Or(e.first, raw.Position)
			e.last = raw.Position
			for _, read := range keysUsed(raw) {
				if len(e.used.keys) < mostKeys {
					e.used.keys[scopedKey{read.Scope(raw.Cause), read.Key}] = true
				} else {
					e.used.keys[scopedKey{scope: read.Scope(raw.Cause)}] = true
				}
			}
		}
		for _, event := range raw.Events {
			if event.GetEndpointJoined() != nil && event.Group == e.Group {
				e.used.endpoints[event.Endpoint()] = true
			}
		}
		return nil
	})
}

func (e *export) replay(ctx context.Context, sr *search) error {
	s, err := sr.rebuild(ctx, e.used, e.first-1, nil)
	if err != nil {
		return err
	}
	defer s.close()
	return sr.advance(ctx, s, e.last, func(raw RawEntry) error {
		if !e.isTurn(raw) {
			return nil
		}
		turn, err := sr.pastTurn(ctx, raw, s)
		if err != nil || len(turn.Delivery.Messages) == 0 {
			return err
		}
		return e.pass(turn)
	})
}

// pastTurn returns the turn of an entry, given the state before that entry.
func (sr *search) pastTurn(ctx context.Context, raw RawEntry, before *state) (worker.PastTurn, error) {
	cause := raw.Cause
	turn := worker.PastTurn{Position: raw.Position, Outcome: worker.Committed, Refused: cause.Refused}
	turn.Service = cause.Name
	turn.Time = events.Time(cmp.Or(cause.HandlerTime, raw.Time))
	var handled []uint64
	if raw.KeptMessage() != 0 {
		handled = cause.Received
	}
	for _, event := range raw.Events {
		if consumed := event.GetMessageConsumed(); consumed != nil {
			handled = append(handled, consumed.Id)
		} else if failed := event.GetMessageFailed(); failed != nil {
			handled = append(handled, failed.Message.Id)
			turn.Outcome = worker.Failed
			turn.Failure = failed.Failure.Reason
		}
	}
	mask, err := sr.mask(ctx, sr.oldest().Position)
	if err != nil {
		return turn, err
	}
	given, err := before.LookAtTurn(cause.Name, cause.Group, handled)
	if err != nil {
		return turn, err
	}
	turn.Delivery = given.Delivery
	turn.Timers = given.Timers
	turn.StateExpiresAt = given.StateExpiresAt
	for _, read := range keysUsed(raw) {
		key, err := sr.keyFound(ctx, raw, before, read, turn.Outcome)
		if err != nil {
			return turn, err
		}
		if key != nil {
			turn.Reads = append(turn.Reads, shownRead(mask, cause, read, key))
		}
	}
	if turn.Outcome == worker.Committed {
		err = addOps(&turn, raw, mask)
	}
	return turn, err
}

// keyFound returns a key as a turn found it, or nil if that is not kept. An absent one is empty.
func (sr *search) keyFound(
	ctx context.Context, raw RawEntry, before *state, read *events.Read, outcome worker.Outcome,
) (*messages.Key, error) {
	scope := read.Scope(raw.Cause)
	key, err := before.LookAtKey(scope, read.Key)
	if key == nil || events.Due(events.Nanos(key.ExpiresAt), raw.Time) {
		key = &messages.Key{}
	}
	switch {
	case err != nil || outcome == worker.Committed || key.Version == read.Version:
		return key, err
	case read.Version == 0:
		return &messages.Key{}, nil
	case before.PositionOf(read.Version) < raw.Position:
		// Nothing keeps a key from changing between a read and a rollback.
		return sr.keyAt(ctx, scopedKey{scope, read.Key}, before.PositionOf(read.Version))
	default:
		return nil, nil
	}
}

// keysUsed returns each key that an entry read or wrote, once.
func keysUsed(raw RawEntry) []*events.Read {
	used := slices.Clone(raw.Cause.Reads)
	for _, event := range raw.Events {
		if set := event.GetKeySet(); set != nil {
			used = append(used, &events.Read{Global: event.Name == "", Key: set.Key})
		}
	}
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(used, func(read *events.Read) bool {
		id := [2]string{read.Scope(raw.Cause), read.Key}
		again := seen[id]
		seen[id] = true
		return again
	})
}

func shownRead(mask Mask, cause *events.Cause, read *events.Read, key *messages.Key) worker.Read {
	shown := worker.Read{
		Key:       read.Key,
		Global:    read.Global,
		Value:     key.Value,
		Version:   key.Version,
		ExpiresAt: key.ExpiresAt,
	}
	if key.Version != 0 && (key.Secret || mask.Hides(read.Scope(cause), read.Key, key.Version)) {
		shown.Value = nil
		shown.Masked = true
	}
	return shown
}

// keyAt returns a key as it was at a position, or nil if that is not kept.
func (sr *search) keyAt(ctx context.Context, name scopedKey, position uint64) (*messages.Key, error) {
	s, err := sr.rebuild(ctx, keySubject(name.scope, name.key), position, nil)
	if errors.Is(err, persistence.ErrTrimmed) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer s.close()
	return s.LookAtKey(name.scope, name.key)
}
