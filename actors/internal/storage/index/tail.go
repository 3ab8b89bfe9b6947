package index

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

const (
	// stretchWeight is about how much is read for one hit.
	stretchWeight = 512 << 10
	// recordWeight is what it costs to fetch a record, however small.
	recordWeight = 4 * messages.EventWeight
)

// Weight returns the work of replaying entries that take this many bytes.
func Weight(entries []*events.Entry, bytes int) int {
	for _, entry := range entries {
		bytes += len(entry.Events) * messages.EventWeight
	}
	return bytes
}

// Tail is the index of the records since a snapshot. Only one goroutine at a time may use it,
// though any may call [Tail.Forget].
type Tail struct {
	// End is the place after its last record.
	End persistence.Cursor
	// Weight is the work of replaying it, or what has come since its last cut.
	Weight int
	// Stretches are those in memory. Earlier ones are in the store, if the tail has been saved.
	Stretches []*events.Stretch
	// FirstTime is that of its first entry, or 0.
	FirstTime int64

	// start is the sequence of the snapshot that it follows, and forgotten that of the latest known.
	start     uint64
	forgotten atomic.Uint64
	// cutAt is the sequence of a cut whose snapshot is not known yet, and cutWeight the weight up to it.
	cutAt     uint64
	cutWeight int
	// store has the stretches that start before the sequence savedTo.
	store   table.Reader
	savedTo uint64

	// open is the weight of the last stretch.
	open int
	// recent has terms of the last stretch, so that most repeats are not added to it again.
	recent [1 << 12]Term
	notes  Notes
}

// NewTail returns an empty tail after a snapshot's place, or the journal's start.
func NewTail(after persistence.Cursor) *Tail { return &Tail{End: after, start: after.Sequence} }

// Add takes in the next record.
func (t *Tail) Add(entries []*events.Entry, bytes int, end persistence.Cursor) {
	for _, entry := range entries {
		t.notes.Add(entry)
	}
	t.AddNoted(&t.notes, bytes, end)
	t.notes.Reset()
}

// AddNoted is [Tail.Add] for a record whose entries have been noted.
func (t *Tail) AddNoted(notes *Notes, bytes int, end persistence.Cursor) {
	t.dropForgotten()
	if len(t.Stretches) == 0 || t.open >= stretchWeight {
		t.Stretches = append(t.Stretches, &events.Stretch{
			AfterSequence: t.End.Sequence,
			AfterPosition: uint64(t.End.Position),
			AfterEpoch:    uint64(t.End.Epoch),
			AfterChecksum: t.End.Checksum,
		})
		t.open = 0
		clear(t.recent[:])
	}
	stretch := t.Stretches[len(t.Stretches)-1]
	weight := recordWeight + bytes + notes.events*messages.EventWeight
	t.FirstTime = cmp.Or(t.FirstTime, notes.firstTime)
	stretch.LastTime = cmp.Or(notes.lastTime, stretch.LastTime)
	stretch.Secrets = withSecrets(stretch.Secrets, notes.secrets)
	stretch.SetsClockBack = stretch.SetsClockBack || notes.setsClockBack
	for _, term := range notes.found.terms {
		if seen := &t.recent[term%Term(len(t.recent))]; *seen != term || term == 0 {
			*seen = term
			stretch.Terms = binary.LittleEndian.AppendUint32(stretch.Terms, uint32(term))
		}
	}
	stretch.LastSequence = end.Sequence
	stretch.LastPosition = uint64(end.Position)
	t.End = end
	t.Weight += weight
	t.open += weight
}

// Seal makes the next record start a stretch, so that those so far never change again.
func (t *Tail) Seal() { t.open = stretchWeight }

// Cut returns the index for a snapshot at the tail's end. The tail keeps it until [Tail.Forget] tells
// that the snapshot has been taken, so if that fails, the next cut has it too.
func (t *Tail) Cut() Part {
	t.dropForgotten()
	t.Seal()
	t.cutAt = t.End.Sequence
	t.cutWeight += t.Weight
	t.Weight = 0
	return Part{End: t.End, store: t.store, start: t.start, held: slices.Clone(t.Stretches)}
}

// Forget tells of a snapshot at a record's sequence. What lies before it is dropped at the next use.
func (t *Tail) Forget(sequence uint64) {
	for known := t.forgotten.Load(); sequence > known; known = t.forgotten.Load() {
		t.forgotten.CompareAndSwap(known, sequence)
	}
}

func (t *Tail) dropForgotten() {
	// A standby may hear of a snapshot before it has come that far.
	sequence := min(t.forgotten.Load(), t.End.Sequence)
	if sequence <= t.start {
		return
	}
	if sequence >= t.cutAt {
		// Within a tail that another process has cut, records are taken to weigh the same.
		share := float64(t.End.Sequence-sequence) / float64(max(1, t.End.Sequence-max(t.start, t.cutAt)))
		t.Weight = int(float64(t.Weight) * share)
		t.cutWeight = 0
	}
	t.start = sequence
	t.dropBefore(sequence)
}

func (t *Tail) dropBefore(sequence uint64) {
	t.Stretches = slices.DeleteFunc(t.Stretches, func(s *events.Stretch) bool { return s.AfterSequence < sequence })
}

// Start returns the place in the chain just before a stretch.
func Start(stretch *events.Stretch) persistence.Cursor {
	return persistence.Cursor{
		Sequence: stretch.AfterSequence, Position: persistence.Position(stretch.AfterPosition),
		Epoch: persistence.Epoch(stretch.AfterEpoch), Checksum: stretch.AfterChecksum,
	}
}

// Holds reports whether a stretch has a term that wanted accepts.
func Holds(stretch *events.Stretch, wanted func(Term) bool) bool {
	for terms := stretch.Terms; len(terms) >= 4; terms = terms[4:] {
		if wanted(Term(binary.LittleEndian.Uint32(terms))) {
			return true
		}
	}
	return false
}
