package table

import (
	"bytes"
	"errors"
	"iter"
	"runtime"
	"slices"
	"sync"
)

const (
	// unwrittenShare is the part of the cache, one in so many, at which a write-back is due.
	unwrittenShare = 8
	// roomyShare takes its place while the cache has room to spare. Rows that change again and again are
	// then written less often.
	roomyShare = 3
	// maxUnwrittenBytes bounds the time that it takes to apply the journal's tail after a crash.
	maxUnwrittenBytes = 256 << 20
	// maxUnwrittenRows bounds the pause in which a write-back copies them.
	maxUnwrittenRows = 128 << 10
	// smallCacheBytes is a size of cache up to which there is never room to spare.
	smallCacheBytes = 256 << 20
)

// WriteBack is the rows that had changed at one moment, on their way to the store.
type WriteBack struct {
	store Store
	// rows encodes them, once.
	rows   func() []storedRow
	finish []func()
	bytes  int
	done   chan struct{}
	err    error
}

// WriteBackDue reports whether it is time for [Set.BeginWriteBack]. While one is in flight, that is
// only when the changes take half the cache, and the caller must wait for the store.
func (s *Set) WriteBackDue() bool {
	if s.stats.Limit == 0 {
		return false
	}
	share := unwrittenShare
	if s.stats.Limit > smallCacheBytes && !s.isCrowded() {
		share = roomyShare
	}
	bytes := min(s.stats.Limit/share, maxUnwrittenBytes)
	if s.dirtyBytes <= bytes && s.dirtyRows <= maxUnwrittenRows {
		return false
	}
	return s.writing == nil || s.writing.isDone() || s.Backlog() > 1
}

// Backlog tells how much has changed behind a write-back in flight. Above 1, the next is due at once.
func (s *Set) Backlog() float64 {
	if s.stats.Limit == 0 || s.writing == nil {
		return 0
	}
	return max(2*float64(s.dirtyBytes)/float64(s.stats.Limit), float64(s.dirtyRows)/(3*maxUnwrittenRows))
}

// UnwrittenBytes is about the most that a write-back would write now.
func (s *Set) UnwrittenBytes() int { return s.dirtyBytes }

// BeginWriteBack takes the rows that have changed, once the write-back before has ended. No change
// may be open. The caller must go on with [WriteBack.Store] or [WriteBack.Abandon].
func (s *Set) BeginWriteBack() *WriteBack {
	w := &WriteBack{store: s.store, done: make(chan struct{})}
	w.err = s.AwaitWriteBack()
	if w.err != nil {
		return w
	}
	w.rows, w.finish = s.unwritten(true)
	w.bytes = s.dirtyBytes
	s.dirtyBytes = 0
	s.dirtyRows = 0
	s.writing = w
	return w
}

// AwaitWriteBack returns when none is in flight. If the last has failed, the set is unusable.
func (s *Set) AwaitWriteBack() error {
	w := s.writing
	if w == nil {
		return nil
	}
	<-w.done
	if w.err != nil {
		return w.err
	}
	for _, finish := range w.finish {
		finish()
	}
	s.stats.Written += uint64(len(w.rows()))
	s.writing = nil
	return nil
}

func (s *Set) pollWriteBack() {
	if s.writing == nil || !s.writing.isDone() {
		return
	}
	// One that was abandoned only stays in memory. Whoever gave it up is stopping the broker.
	if err := s.AwaitWriteBack(); err != nil && !errors.Is(err, errAbandoned) {
		fail(err)
	}
}

func (w *WriteBack) isDone() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// Store writes the rows, and with them any that the caller has under [Reserved], in the order of
// their keys. Any goroutine may call it, once the journal holds all that made the rows.
func (w *WriteBack) Store(extra iter.Seq2[[]byte, []byte]) error {
	defer close(w.done)
	if w.err != nil {
		return w.err
	}
	w.err = w.store.Write(func(yield func(key, value []byte) bool) {
		for _, row := range w.rows() {
			if !yield(row.key, row.value) {
				return
			}
		}
		if extra != nil {
			extra(yield)
		}
	})
	return w.err
}

var errAbandoned = errors.New("a write-back was given up")

// Abandon is for rows that the journal may lack. The set can then never be written back.
func (w *WriteBack) Abandon() {
	w.err = errAbandoned
	close(w.done)
}

// unwritten copies the changes since the last write-back began. Encoding them is left for later.
func (s *Set) unwritten(toWrite bool) (rows func() []storedRow, finish []func()) {
	var parts []func(*encoder)
	for _, m := range s.members {
		part, done := m.unwritten(toWrite)
		parts = append(parts, part)
		finish = append(finish, done)
	}
	count := s.dirtyRows + 1
	own := header{s.header.lastID, slices.Clone(s.header.rows)}
	return sync.OnceValue(func() []storedRow {
		e := &encoder{rows: make([]storedRow, 0, count)}
		value, _ := encode(&e.codec, &own, (*header).fields)
		e.add(headerKey, value)
		for _, part := range parts {
			start := len(e.rows)
			part(e)
			slices.SortFunc(e.rows[start:], func(a, b storedRow) int { return bytes.Compare(a.key, b.key) })
		}
		return e.rows
	}), finish
}

// encoder gathers stored rows in few allocations.
type encoder struct {
	codec  Codec
	rows   []storedRow
	buffer []byte
}

// add copies a row. A nil value deletes.
func (e *encoder) add(key, value []byte) {
	row := storedRow{key: e.copy(key)}
	if value != nil {
		row.value = e.copy(value)
	}
	e.rows = append(e.rows, row)
}

func (e *encoder) copy(data []byte) []byte {
	const firstBufferBytes, maxBufferBytes = 1 << 10, 256 << 10
	if len(data) > cap(e.buffer)-len(e.buffer) {
		if cap(e.buffer) >= maxBufferBytes {
			// Requests come first, and would otherwise wait out a time slice at each hop.
			runtime.Gosched()
		}
		e.buffer = make([]byte, 0, max(len(data), firstBufferBytes, min(2*cap(e.buffer), maxBufferBytes)))
	}
	start := len(e.buffer)
	e.buffer = append(e.buffer, data...)
	return e.buffer[start:len(e.buffer):len(e.buffer)]
}
