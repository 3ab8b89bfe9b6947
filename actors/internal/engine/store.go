package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// Journal stores entries as one record, and returns when they are on disk.
type Journal interface {
	Append(ctx context.Context, entries [][]byte) error
	Cursor() persistence.Cursor
}

// batch is the work that built up while the append before it was in flight.
type batch struct {
	broker.Work
	released []func()
	cut      func()
	// rows are written back once this work is stored.
	rows   *rebuild.WriteBack
	stored chan error
}

func (b *batch) empty() bool { return b.Empty() && len(b.released) == 0 && b.rows == nil }

// store is the group commit: nothing leaves before the entries ahead of it are on disk.
type store struct {
	config Config

	mutex   sync.Mutex
	changed sync.Cond
	filling *batch
	closed  bool

	leaving chan *batch
	spare   chan *batch
	failed  chan struct{}
	done    chan struct{}
	err     error

	// Only the appending goroutine uses these.
	buffer  []byte
	encoded [][]byte
}

func startStore(config Config) *store {
	s := &store{config: config, leaving: make(chan *batch, 1), spare: make(chan *batch, 2), failed: make(chan struct{}), done: make(chan struct{})}
	s.changed.L, s.filling = &s.mutex, s.newBatch()
	go s.appendAll()
	go s.sendAll()
	return s
}

func (s *store) newBatch() *batch {
	select {
	case spare := <-s.spare:
		return spare
	default:
		return &batch{stored: make(chan error, 1)}
	}
}

// take adds the broker's work to the next record, and holds the broker up if the disk is behind.
func (s *store) take(from *broker.Broker, task Task, rows *rebuild.WriteBack) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	from.Take(&s.filling.Work)
	if rows != nil && s.closed {
		rows.Abandon()
	} else if rows != nil {
		s.filling.rows = rows
	}
	if task.released != nil {
		s.filling.released, s.filling.cut = append(s.filling.released, task.released), task.cut
	}
	if !s.filling.empty() {
		s.changed.Broadcast()
	}
	mostBytes := cmp.Or(s.config.UnstoredBytes, messages.MaxUnstoredBytes)
	for (s.filling.Bytes > mostBytes || s.filling.cut != nil) && !s.closed {
		s.changed.Wait()
	}
}

// abandon gives up the rows that follow an append which has failed.
func (s *store) abandon(failed *rebuild.WriteBack) {
	s.shut()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// Only one at a time waits for the journal.
	if rows := cmp.Or(failed, s.filling.rows); rows != nil {
		rows.Abandon()
	}
}

// next returns nil when the store is closed and empty.
func (s *store) next() *batch {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for s.filling.empty() {
		if s.closed {
			return nil
		}
		s.changed.Wait()
	}
	full := s.filling
	s.filling = s.newBatch()
	s.changed.Broadcast()
	return full
}

func (s *store) hasFailed() bool {
	select {
	case <-s.failed:
		return true
	default:
		return false
	}
}

func (s *store) shut() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closed = true
	s.changed.Broadcast()
}

func (s *store) close() error {
	s.shut()
	<-s.done
	return s.err
}

func (s *store) appendAll() {
	defer close(s.leaving)
	for next := s.next(); next != nil; next = s.next() {
		confirm, cut := s.config.Shared && (next.Tells || len(next.released) > 0), next.cut
		rows := next.rows
		next.rows = nil
		before := s.config.Journal.Cursor()
		s.leaving <- next
		err := s.append(next.Entries, confirm)
		if cut != nil && err == nil {
			cut()
		}
		if rows != nil && err == nil {
			rows.Confirm(before)
		}
		next.stored <- err
		if err != nil {
			s.err = fmt.Errorf("store in the journal: %w", err)
			close(s.failed)
			s.abandon(rows)
			return
		}
	}
}

func (s *store) append(entries []*events.Entry, evenIfNone bool) error {
	for ; len(entries) > 0 || evenIfNone; evenIfNone = false {
		s.buffer, s.encoded = s.buffer[:0], s.encoded[:0]
		for _, entry := range entries {
			start, size := len(s.buffer), entry.SizeVT()
			if start > 0 && start+size+(len(s.encoded)+1)*persistence.EntryOverheadBytes > s.config.RecordBytes {
				break
			}
			s.buffer = slices.Grow(s.buffer, size)[:start+size]
			if _, err := entry.MarshalToSizedBufferVT(s.buffer[start:]); err != nil {
				return err
			}
			s.encoded = append(s.encoded, s.buffer[start:])
		}
		if err := s.config.Journal.Append(context.Background(), s.encoded); err != nil {
			return err
		}
		if s.config.Stored != nil {
			s.config.Stored(entries[:len(s.encoded)], len(s.buffer), s.config.Journal.Cursor())
		}
		entries = entries[len(s.encoded):]
		clear(s.encoded)
	}
	return nil
}

func (s *store) sendAll() {
	defer close(s.done)
	var sends []func()
	for next := range s.leaving {
		for i := range next.Outgoing {
			sends = append(sends, s.config.Prepare(&next.Outgoing[i]))
		}
		sends = append(sends, next.released...)
		if err := <-next.stored; err == nil {
			for _, send := range sends {
				send()
			}
		}
		clear(sends)
		sends, next.released, next.cut = sends[:0], nil, nil
		next.Reset()
		select {
		case s.spare <- next:
		default:
		}
	}
}
