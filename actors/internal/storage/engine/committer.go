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

// committer does the group commit: no reply leaves before the entries ahead of it are on disk.
type committer struct {
	config Config

	mutex   sync.Mutex
	changed sync.Cond
	filling *batch
	closed  bool

	sending chan *batch
	spare   chan *batch
	failed  chan struct{}
	done    chan struct{}
	err     error

	// recorder belongs to the goroutine that drives the broker.
	recorder recorder
}

func startCommitter(config Config) *committer {
	c := &committer{
		config:  config,
		sending: make(chan *batch, 1),
		spare:   make(chan *batch, 2),
		failed:  make(chan struct{}),
		done:    make(chan struct{}),
	}
	c.changed.L = &c.mutex
	c.filling = c.newBatch()
	c.recorder.recordBytes = config.RecordBytes
	config.Broker.RecordTo(c.recorder.add)
	go c.appendAll()
	go c.sendAll()
	return c
}

func (c *committer) newBatch() *batch {
	select {
	case spare := <-c.spare:
		return spare
	default:
		return &batch{stored: make(chan error, 1)}
	}
}

// take adds the broker's work to the next record, and holds the broker up if the disk is behind.
func (c *committer) take(from *broker.Broker, task Task, rows *rebuild.WriteBack) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	from.Take(&c.filling.Work)
	c.filling.records = c.recorder.take(c.filling.records)
	if rows != nil && c.closed {
		rows.Abandon()
	} else if rows != nil {
		c.filling.rows = rows
	}
	if task.released != nil {
		c.filling.released = append(c.filling.released, task.released)
		c.filling.cut = task.cut
	}
	if !c.filling.empty() {
		c.changed.Broadcast()
	}
	mostBytes := cmp.Or(c.config.UnstoredBytes, messages.MaxUnstoredBytes)
	for (c.filling.Bytes > mostBytes || c.filling.cut != nil) && !c.closed {
		c.changed.Wait()
	}
}

// abandon gives up the rows that follow an append which has failed.
func (c *committer) abandon(failed *rebuild.WriteBack) {
	c.markClosed()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Only one write-back at a time waits for the journal.
	if rows := cmp.Or(failed, c.filling.rows); rows != nil {
		rows.Abandon()
	}
}

// next waits for a batch. It returns nil when the committer is closed and empty.
func (c *committer) next() *batch {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for c.filling.empty() {
		if c.closed {
			return nil
		}
		c.changed.Wait()
	}
	full := c.filling
	c.filling = c.newBatch()
	c.changed.Broadcast()
	return full
}

func (c *committer) hasFailed() bool {
	select {
	case <-c.failed:
		return true
	default:
		return false
	}
}

func (c *committer) markClosed() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.closed = true
	c.changed.Broadcast()
}

func (c *committer) close() error {
	c.markClosed()
	<-c.done
	return c.err
}

func (c *committer) appendAll() {
	defer close(c.sending)
	for next := c.next(); next != nil; next = c.next() {
		// Once it is stored, the batch is no longer this goroutine's.
		rows := next.rows
		c.sending <- next
		err := c.append(next)
		next.stored <- err
		if err != nil {
			c.err = fmt.Errorf("store in the journal: %w", err)
			close(c.failed)
			c.abandon(rows)
			return
		}
	}
}

func (c *committer) append(next *batch) error {
	next.before = c.config.Journal.Cursor()
	mustConfirm := c.config.Shared && (next.DependsOnState || len(next.released) > 0)
	if mustConfirm && len(next.records) == 0 {
		next.records = append(next.records, newRecord())
	}
	for _, record := range next.records {
		if err := c.config.Journal.AppendBatch(context.Background(), &record.entries); err != nil {
			return err
		}
		record.end = c.config.Journal.Cursor()
	}
	return nil
}

func (c *committer) sendAll() {
	defer close(c.done)
	var sends []func()
	for next := range c.sending {
		for i := range next.Outgoing {
			sends = append(sends, c.config.Prepare(&next.Outgoing[i]))
		}
		if err := <-next.stored; err == nil {
			for _, send := range sends {
				send()
			}
			c.finish(next)
		}
		clear(sends)
		sends = sends[:0]
		next.reset()
		select {
		case c.spare <- next:
		default:
		}
	}
}

// finish runs a batch's callbacks once it is on disk. Its replies have left, since they need not wait for these.
func (c *committer) finish(stored *batch) {
	if c.config.OnStored != nil {
		for _, record := range stored.records {
			c.config.OnStored(&record.notes, record.entries.Bytes(), record.end)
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
