package engine

import (
	"fmt"
	"sync"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// record is the entries of one append, encoded, and what the index needs of them.
type record struct {
	entries persistence.Batch
	notes   index.Notes
	// end is set once it is on disk.
	end persistence.Cursor
}

var spareRecords = sync.Pool{New: func() any { return new(record) }}

func newRecord() *record {
	spare, _ := spareRecords.Get().(*record)
	return spare
}

func (r *record) recycle() {
	r.entries.Reset()
	r.notes.Reset()
	spareRecords.Put(r)
}

// recorder encodes each entry as the broker finishes it, while it is in the processor's cache.
type recorder struct {
	// recordBytes is the room in one record.
	recordBytes int
	made        []*record
}

// hasRoom reports whether the last of some records can take more.
func (r *recorder) hasRoom(records []*record, more int) bool {
	return len(records) > 0 && records[len(records)-1].entries.Room()+more <= r.recordBytes
}

// add is a [broker.Recorder].
func (r *recorder) add(entry *events.Entry, size int) {
	if !r.hasRoom(r.made, size+persistence.EntryOverheadBytes) {
		r.made = append(r.made, newRecord())
	}
	last := r.made[len(r.made)-1]
	written, err := entry.MarshalToSizedBufferVT(last.entries.Add(size))
	if err != nil || written != size {
		panic(fmt.Sprintf("an entry of %d bytes was encoded in %d: %v", size, written, err))
	}
	last.notes.Add(entry)
}

// take moves what has been made to the end of some records, and returns those.
func (r *recorder) take(into []*record) []*record {
	for _, made := range r.made {
		if !r.hasRoom(into, made.entries.Room()) {
			into = append(into, made)
			continue
		}
		last := into[len(into)-1]
		last.entries.Join(&made.entries)
		last.notes.Join(&made.notes)
		made.recycle()
	}
	clear(r.made)
	r.made = r.made[:0]
	return into
}
