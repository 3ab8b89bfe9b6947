package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// sides counts the moments of a diff.
const sides = 2

// The first byte of an inventory's keys.
const thingRow, bodyRow = 1, 2

// inventory sorts the things of two states, on disk if they are many, so that each comes to stand
// beside its other version. A row's value is an entry with the one event that brings the thing about.
type inventory struct {
	room Room
	// store is nil until the first batch is written.
	store table.Store
	batch []inventoryRow
	bytes int
}

type inventoryRow struct{ key, value []byte }

// comparison is a thing as each side has it, or nil.
type comparison struct {
	thing
	held [sides]*thingState
}

func (inv *inventory) close() {
	if inv.store != nil {
		_ = inv.store.Close() // The next scratch store removes what this leaves.
	}
}

// add takes in the things of a state that a filter picks.
func (inv *inventory) add(ctx context.Context, side int, s *state, m *matcher) error {
	image := s.Freeze()
	defer image.Close()
	var failure error
	var written uint64
	err := image.Write(func(entry *events.Entry) bool {
		written += uint64(entry.SizeVT())
		progress(ctx, written, image.Bytes)
		for _, event := range entry.Events {
			if shared := event.GetBodyShared(); shared != nil {
				inv.put(bodyKey(side, shared.Id), bytes.Clone(entry.Body(shared.Body)))
			} else if found := identify(event); found.noun != "" && m.about(event) {
				inv.put(thingKey(found, side, event), encodeSingleEvent(entry, event))
			}
		}
		if inv.bytes >= inv.room.share(narrowShare).Rows/2 {
			failure = inv.flush()
		}
		failure = cmp.Or(failure, ctx.Err())
		return failure == nil
	})
	return errors.Join(failure, err)
}

func bodyKey(side int, id uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{bodyRow, byte(side)}, id)
}

// thingKey ends in the side, and in whether the event is a dialog's halt, which follows its opening.
func thingKey(t thing, side int, event *events.Event) []byte {
	key := fmt.Appendf([]byte{thingRow}, "%q%q%q%q", t.service, t.group, t.noun, t.name)
	key = binary.BigEndian.AppendUint64(key, t.number)
	key = append(key, byte(side), 0)
	if event.GetEndpointHalted() != nil {
		key[len(key)-1] = 1
	}
	return key
}

// encodeSingleEvent encodes an entry that holds just one event of another entry, with that event's body.
func encodeSingleEvent(entry *events.Entry, event *events.Event) []byte {
	single := &events.Entry{Events: []*events.Event{event}}
	if field := event.BodyField(); field != nil && *field != 0 {
		index := *field
		defer func() { *field = index }()
		*field = 1
		single.Bodies = [][]byte{entry.Body(index)}
		if id := entry.Shared[index]; id != 0 {
			single.Shared = map[uint32]uint64{1: id}
		}
	}
	encoded, _ := single.MarshalVT() // An image's events are whole.
	return encoded
}

func (inv *inventory) put(key, value []byte) {
	const rowBytes = 64
	inv.batch = append(inv.batch, inventoryRow{key, value})
	inv.bytes += rowBytes + len(key) + len(value)
}

func (inv *inventory) flush() error {
	if inv.store == nil {
		inv.store = inv.room.newStore(inv.room.share(narrowShare).Store)
	}
	batch := inv.batch
	inv.batch = nil
	inv.bytes = 0
	slices.SortFunc(batch, func(a, b inventoryRow) int { return bytes.Compare(a.key, b.key) })
	return inv.store.Write(func(yield func(key, value []byte) bool) {
		for _, row := range batch {
			if !yield(row.key, row.value) {
				return
			}
		}
	})
}

// changed returns the things that the sides do not have alike.
func (inv *inventory) changed(ctx context.Context) ([]*comparison, error) {
	if inv.store == nil {
		inv.store = table.NewMemory()
	}
	if err := inv.flush(); err != nil {
		return nil, err
	}
	found, err := inv.candidates(ctx)
	if err != nil {
		return nil, err
	}
	bodies := map[string][]byte{}
	for _, next := range found {
		for side, held := range next.held {
			if err := inv.fillBody(side, held, bodies); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(found, func(c *comparison) bool { return c.held[0].equal(c.held[1]) }), nil
}

// candidates returns the things that differ, and the states and records whose values are shared bodies. Those are
// compared later, since a body cannot be read during a scan.
func (inv *inventory) candidates(ctx context.Context) (found []*comparison, failure error) {
	last := &comparison{}
	finish := func() {
		if !last.held[0].equal(last.held[1]) || last.held[0].hasSharedValue() {
			found = append(found, last)
		}
	}
	err := inv.store.Scan([]byte{thingRow}, []byte{bodyRow}, func(key, value []byte) bool {
		entry := &events.Entry{}
		failure = cmp.Or(ctx.Err(), entry.UnmarshalVT(value))
		if failure != nil {
			return false
		}
		event := entry.Events[0]
		side := key[len(key)-2]
		if next := identify(event); next != last.thing {
			finish()
			last = &comparison{thing: next}
		}
		if halted := event.GetEndpointHalted(); halted != nil {
			last.held[side].halted = halted
		} else {
			last.held[side] = &thingState{entry: entry, event: event}
		}
		return true
	})
	finish()
	return found, errors.Join(failure, err)
}

func (h *thingState) hasSharedValue() bool {
	return h != nil && (h.event.GetStateSet() != nil || h.event.GetRecordAppended() != nil) && len(h.entry.Shared) > 0
}

// fillBody loads a thing's shared body. bodies caches them, so that each is in memory once.
func (inv *inventory) fillBody(side int, held *thingState, bodies map[string][]byte) (err error) {
	if held == nil || len(held.entry.Shared) == 0 {
		return nil
	}
	key := bodyKey(side, held.entry.Shared[1])
	if bodies[string(key)] == nil {
		bodies[string(key)], err = inv.store.Get(key)
	}
	held.entry.Bodies[0] = bodies[string(key)]
	return err
}
