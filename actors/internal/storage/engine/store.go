package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// Journal stores entries as one record, and returns when they are on disk.
type Journal interface {
	AppendBatch(ctx context.Context, entries *persistence.Batch) error
	Cursor() persistence.Cursor
}

// batch is the work that built up while the append before it was in flight.
type batch struct {
	broker.Work
	released []func()
	cut      func()
	// rows are written back once this work is stored.
	rows *rebuild.WriteBack
	// before is where the journal ended without this work, and records are those that hold it.
	before  persistence.Cursor
	records []*record
	stored  chan error
}

func (b *batch) empty() bool {
	return b.Empty() && len(b.records) == 0 && len(b.released) == 0 && b.rows == nil
}

func (b *batch) reset() {
	b.Reset()
	for _, stored := range b.records {
		stored.recycle()
	}
	clear(b.records)
	*b = batch{Work: b.Work, records: b.records[:0], stored: b.stored}
}

// store does the group commit: no reply leaves before the entries ahead of it are on disk.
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

	// recorder belongs to the goroutine that drives the broker.
	recorder recorder
}

func startStore(config Config) *store {
	s := &store{
		config:  config,
		leaving: make(chan *batch, 1),
		spare:   make(chan *batch, 2),
		failed:  make(chan struct{}),
		done:    make(chan struct{}),
	}
	s.changed.L = &s.mutex
	s.filling = s.newBatch()
	s.recorder.recordBytes = config.RecordBytes
	config.Broker.RecordTo(s.recorder.add)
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
	s.filling.records = s.recorder.take(s.filling.records)
	if rows != nil && s.closed {
		rows.Abandon()
	} else if rows != nil {
		s.filling.rows = rows
	}
	if task.released != nil {
		s.filling.released = append(s.filling.released, task.released)
		s.filling.cut = task.cut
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
	// Only one write-back at a time waits for the journal.
	if rows := cmp.Or(failed, s.filling.rows); rows != nil {
		rows.Abandon()
	}
}

// next waits for a batch. It returns nil when the committer is closed and empty.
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
		// Once it is stored, the batch is no longer this goroutine's.
		rows := next.rows
		s.leaving <- next
		err := s.append(next)
		next.stored <- err
		if err != nil {
			s.err = fmt.Errorf("store in the journal: %w", err)
			close(s.failed)
			s.abandon(rows)
			return
		}
	}
}

func (s *store) append(next *batch) error {
	next.before = s.config.Journal.Cursor()
	mustConfirm := s.config.Shared && (next.Tells || len(next.released) > 0)
	if mustConfirm && len(next.records) == 0 {
		next.records = append(next.records, newRecord())
	}
	for _, record := range next.records {
		if err := s.config.Journal.AppendBatch(context.Background(), &record.entries); err != nil {
			return err
		}
		record.end = s.config.Journal.Cursor()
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
		if err := <-next.stored; err == nil {
			for _, send := range sends {
				send()
			}
			s.finish(next)
		}
		clear(sends)
		sends = sends[:0]
		next.reset()
		select {
		case s.spare <- next:
		default:
		}
	}
}

// finish runs a batch's callbacks once it is on disk. Its replies have left, since they need not wait for these.
func (s *store) finish(stored *batch) {
	if s.config.Stored != nil {
		for _, record := range stored.records {
			s.config.Stored(&record.notes, record.entries.Bytes(), record.end)
		}
	}
	if stored.cut != nil {
		stored.cut()
	}
	if stored.rows != nil {
		stored.rows.Confirm(stored.before)
	}
	for _, release := range stored.released {
		release()
	}
}
