package persistence

import (
	"context"
	"encoding/binary"
	"errors"
)

// Location is where an entry of a snapshot's state stands: in which part, and as which of its entries.
type Location struct{ Part, Entry int }

// HasSummaries tells whether the entries of the state have summaries. Formats 1 and 2 have none, nor
// has a state that fits in one part.
func (s *Snapshot) HasSummaries() bool { return len(s.summaryParts) > 0 }

// StateShare tells how far a location is through the state, as a part and the number of parts.
func (s *Snapshot) StateShare(at Location) (done, total uint64) {
	return uint64(at.Part), uint64(s.parts[State])
}

// ReadSummaries passes on what [Draft.Summary] gave for each entry of the state, in order.
func (r *Reader) ReadSummaries(ctx context.Context, snapshot *Snapshot, each func(Location, []byte) error) error {
	for _, part := range snapshot.summaryParts {
		summaries, err := r.ReadPart(ctx, snapshot, part)
		if err != nil {
			return err
		}
		for _, summary := range summaries {
			stored := fields{rest: summary}
			at := Location{Part: int(stored.number()), Entry: int(stored.number())}
			if stored.bad {
				return badPart(snapshot.Name, part, errors.New("a summary is malformed"))
			}
			if err := each(at, stored.rest); err != nil {
				return err
			}
		}
	}
	return nil
}

// summarize notes the summary of the entry that has just gone into the open part.
func (w *snapshotWriter) summarize(summary []byte) {
	located := binary.AppendUvarint(nil, uint64(w.partCount()))
	located = binary.AppendUvarint(located, uint64(w.entries))
	w.summaries = appendEntry(w.summaries, append(located, summary...))
}

// flushSummaries writes those so far. No part may be open, since they name parts by number.
func (w *snapshotWriter) flushSummaries(ctx context.Context) error {
	w.summaryParts = append(w.summaryParts, w.partCount())
	w.raw, w.summaries = w.summaries, w.raw
	return w.flush(ctx, State)
}
