package index

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// revision rises when entries get new kinds of term.
const revision = 1

// Describe adds to the draft of a snapshot what lets a replay read only a part of it: a summary of each entry of its
// state, and a note on its index. latest returns the entry that the draft's state yielded last.
func Describe(draft persistence.Draft, latest func() *events.Entry) persistence.Draft {
	var found termCollector
	draft.Summary = func() []byte {
		encoded, _ := summarize(latest(), &found).MarshalVT() // Numbers and bytes cannot fail.
		return encoded
	}
	note := &events.IndexNote{Revision: revision, AfterSequence: draft.Cursor.Sequence}
	draft.Index = noting(draft.Index, note)
	draft.Note = func() []byte {
		encoded, _ := note.MarshalVT() // As above.
		return encoded
	}
	return draft
}

// noting passes on encoded stretches, and adds what they hold to a note.
func noting(stretches iter.Seq[[]byte], note *events.IndexNote) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for encoded := range stretches {
			var stretch events.Stretch
			if stretch.UnmarshalVT(encoded) == nil {
				note.AfterSequence = min(note.AfterSequence, stretch.AfterSequence)
				note.SetsClockBack = note.SetsClockBack || stretch.SetsClockBack
				note.HasSecrets = note.HasSecrets || len(stretch.Secrets) > 0
			}
			if !yield(encoded) {
				return
			}
		}
	}
}

// NoteOf returns the note on a snapshot's index, or nil unless that covers all records after a sequence.
func NoteOf(snapshot *persistence.Snapshot, after uint64) *events.IndexNote {
	note := &events.IndexNote{}
	if note.UnmarshalVT([]byte(snapshot.Note)) != nil || note.Revision < revision || note.AfterSequence > after {
		return nil
	}
	return note
}

func summarize(entry *events.Entry, found *termCollector) *events.Summary {
	summary := &events.Summary{}
	found.reset()
	for _, event := range entry.Events {
		if event.GetRequestRemembered() != nil {
			continue
		}
		found.addName(event.Name)
		found.addPlace(event)
		widen(&summary.FirstEndpoint, &summary.LastEndpoint, uint64(event.Endpoint()))
		widen(&summary.FirstBody, &summary.LastBody, event.GetBodyShared().GetId())
	}
	slices.Sort(found.terms)
	for _, term := range slices.Compact(found.terms) {
		summary.Terms = binary.LittleEndian.AppendUint32(summary.Terms, uint32(term))
	}
	return summary
}

// widen makes a range hold an id, unless that is 0.
func widen(first, last *uint64, id uint64) {
	if id != 0 {
		*first = min(cmp.Or(*first, id), id)
		*last = max(*last, id)
	}
}
