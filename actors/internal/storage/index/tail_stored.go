package index

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// A tail grows with the state, since snapshots get rarer. So it is saved with each write-back, a row
// for each stretch, and only the latest stay in memory.

// stretchKey returns the key of the stretch that starts after a record.
func stretchKey(after uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{table.Reserved, 'i'}, after)
}

// TailHeader is what is saved of a tail beside its stretches.
type TailHeader struct {
	// Start is the sequence of the snapshot that the tail follows.
	Start     uint64
	End       persistence.Cursor
	Weight    int64
	FirstTime int64
	// Last is the sequence after which the last stretch starts, and LastWeight its weight.
	Last       uint64
	LastWeight int64
}

// TailChanges is what has changed in a tail since it was last saved. Any goroutine may use it.
type TailChanges struct {
	TailHeader
	store table.Reader
	rows  []Row
}

// Row is a change to a store. A nil value deletes.
type Row struct{ Key, Value []byte }

// Save returns what is to be written to a store. The changes before must have been written.
func (t *Tail) Save(store table.Reader) (*TailChanges, error) {
	t.dropForgotten()
	t.store = store
	t.dropBefore(t.savedTo)
	changes := &TailChanges{store: store, TailHeader: TailHeader{
		Start: t.start, End: t.End, Weight: int64(t.Weight + t.cutWeight), FirstTime: t.FirstTime,
	}}
	for _, stretch := range t.Stretches {
		value, err := stretch.MarshalVT()
		if err != nil {
			return nil, err
		}
		changes.rows = append(changes.rows, Row{stretchKey(stretch.AfterSequence), value})
		// The last one may still grow, so it is saved again the next time.
		t.savedTo = stretch.AfterSequence
		changes.Last = stretch.AfterSequence
		changes.LastWeight = int64(t.open)
	}
	return changes, nil
}

// Rows returns the changes in the order of their keys. They delete the stretches that are forgotten.
func (s *TailChanges) Rows() ([]Row, error) {
	var rows []Row
	err := s.store.Scan(stretchKey(0), stretchKey(s.Start), func(key, _ []byte) bool {
		rows = append(rows, Row{Key: append([]byte(nil), key...)})
		return true
	})
	return append(rows, s.rows...), err
}

// LoadTail returns a tail as it was saved.
func LoadTail(store table.Reader, saved TailHeader) (*Tail, error) {
	t := &Tail{
		End: saved.End, Weight: int(saved.Weight), FirstTime: saved.FirstTime,
		start: saved.Start, store: store, savedTo: saved.Last, open: int(saved.LastWeight),
	}
	if saved.LastWeight == 0 {
		return t, nil
	}
	err := eachStored(store, saved.Last, math.MaxUint64, func(last *events.Stretch) bool {
		t.Stretches = append(t.Stretches, last)
		for terms := last.Terms; len(terms) >= 4; terms = terms[4:] {
			term := Term(binary.LittleEndian.Uint32(terms))
			t.recent[term%Term(len(t.recent))] = term
		}
		return false
	})
	return t, err
}

func eachStored(store table.Reader, from, to uint64, each func(*events.Stretch) bool) error {
	var unreadable error
	err := store.Scan(stretchKey(from), stretchKey(to), func(_, value []byte) bool {
		stretch := &events.Stretch{}
		unreadable = stretch.UnmarshalVT(value)
		return unreadable == nil && each(stretch)
	})
	if unreadable != nil {
		return fmt.Errorf("%w: the index of history: %w", table.ErrStore, unreadable)
	}
	return err
}

// Part is a tail up to a cut. Any goroutine may read it, until the tail forgets it.
type Part struct {
	// End is the place of the cut.
	End persistence.Cursor

	store table.Reader
	start uint64
	held  []*events.Stretch
}

// Each passes on the stretches in order, until each returns false.
func (p Part) Each(each func(*events.Stretch) bool) error {
	wanted := true
	if p.store != nil && len(p.held) > 0 {
		err := eachStored(p.store, p.start, p.held[0].AfterSequence, func(stretch *events.Stretch) bool {
			wanted = each(stretch)
			return wanted
		})
		if err != nil {
			return err
		}
	}
	for _, stretch := range p.held {
		wanted = wanted && each(stretch)
	}
	return nil
}
