package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// sharedBodies knows where a snapshot has the bodies that several rows hold. They stand ahead of
// those rows, when it is not yet known which of them a part of the state needs.
type sharedBodies struct {
	// runs are in the order of their ids.
	runs []bodyRun
	// brought gives the id in the state of each that has been thawed.
	brought map[uint64]uint64
}

// bodyRun is an entry with shared bodies, and the id of its last.
type bodyRun struct {
	at   persistence.Location
	last uint64
}

// locate notes that an entry has a body, unless the id is 0 or known.
func (s *sharedBodies) locate(at persistence.Location, id uint64) {
	count := len(s.runs)
	switch {
	case id == 0 || count > 0 && id <= s.runs[count-1].last:
	case count > 0 && s.runs[count-1].at == at:
		s.runs[count-1].last = id
	default:
		s.runs = append(s.runs, bodyRun{at, id})
	}
}

// bringBodies thaws the shared bodies to which an entry's events refer.
func (t *thawing) bringBodies(ctx context.Context, entry *events.Entry) error {
	if len(entry.Shared) == 0 {
		return nil
	}
	renumbered := map[uint32]uint64{}
	for _, event := range entry.Events {
		field := event.BodyField()
		if field == nil || entry.Shared[*field] == 0 {
			continue
		}
		id := entry.Shared[*field]
		if t.shared.brought[id] == 0 {
			if err := t.bringBody(ctx, id); err != nil {
				return err
			}
		}
		renumbered[*field] = t.shared.brought[id]
	}
	entry.Shared = renumbered
	return nil
}

func (t *thawing) bringBody(ctx context.Context, id uint64) error {
	// The state counts on from the highest id for its other large bodies, so each gets one far above the last.
	const idGap = 1 << 32
	missing := t.bad(errors.New("it lacks a body that it refers to"))
	run, _ := slices.BinarySearchFunc(t.shared.runs, id, func(run bodyRun, id uint64) int {
		return cmp.Compare(run.last, id)
	})
	if run == len(t.shared.runs) {
		return missing
	}
	entry, err := t.entry(ctx, t.shared.runs[run].at)
	if err != nil {
		return err
	}
	entry.Events = slices.DeleteFunc(entry.Events, func(event *events.Event) bool {
		return event.GetBodyShared().GetId() != id
	})
	if len(entry.Events) == 0 {
		return missing
	}
	dropUnusedBodies(entry)
	if t.shared.brought == nil {
		t.shared.brought = map[uint64]uint64{}
	}
	t.shared.brought[id] = uint64(len(t.shared.brought)+1) * idGap
	entry.Events[0].GetBodyShared().Id = t.shared.brought[id]
	return t.apply(entry)
}
