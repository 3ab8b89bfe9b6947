package persistence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// appendTimeout is how long an append is tried for.
	appendTimeout = 15 * time.Second
	// attemptTimeout is how long silence lasts before a small record is sent again. An append is
	// lost whenever a cluster changes its stream's leader, and nothing is answered meanwhile.
	attemptTimeout = 250 * time.Millisecond
	// loadTimeout is the same for reading it back, and warnAfter when the wait is logged.
	loadTimeout, warnAfter = time.Second, 2 * time.Second
	// The pause between attempts doubles from the first of these to the second.
	minResendPause = 5 * time.Millisecond
	maxResendPause = 50 * time.Millisecond
	// minBytesPerSecond is the slowest store or read-back that is waited for.
	minBytesPerSecond = 4 << 20
)

// Writer appends to a journal for one epoch. It is safe for concurrent use.
type Writer struct {
	journal *Journal
	epoch   Epoch
	// id tells apart the otherwise equal records of two rivals for one epoch.
	id        uint64
	cursor    atomic.Pointer[Cursor]
	abandoned atomic.Bool

	// appending keeps one append in flight: a fenced writer's second one could
	// land after its successor's first.
	appending sync.Mutex
	encoder   encoder
	mark      *markWriter
	failure   error
}

func newWriter(journal *Journal, end Cursor, epoch Epoch) *Writer {
	writer := &Writer{journal: journal, epoch: epoch, id: rand.Uint64()} //nolint:gosec // Distinct, not secret.
	writer.cursor.Store(&end)
	return writer
}

// Epoch returns the epoch that this writer opened.
func (w *Writer) Epoch() Epoch { return w.epoch }

// Cursor returns the place after the last record that this writer has stored. It
// does not wait for an append in flight.
func (w *Writer) Cursor() Cursor { return *w.cursor.Load() }

// Append stores the entries as one record, at the next positions, and returns
// once it is on disk. It does not keep entries. With no entries it confirms that
// this writer still leads.
//
// [ErrTooLarge] leaves the writer usable. Any other error ends it, and is
// returned by every later call: [ErrFenced] if another writer leads, or
// [ErrOutcomeUnknown] if 15 seconds pass, ctx ends or the connection closes first.
func (w *Writer) Append(ctx context.Context, entries [][]byte) error {
	return w.AppendBatch(ctx, batchOf(entries))
}

// AppendBatch is [Writer.Append] without a copy of the entries.
func (w *Writer) AppendBatch(ctx context.Context, batch *Batch) error {
	w.appending.Lock()
	defer w.appending.Unlock()
	if w.failure != nil {
		return w.failure
	}
	if room := w.journal.MaxRecordBytes(); batch.Room() > room {
		return fmt.Errorf("%w: %d bytes, with room for %d", ErrTooLarge, batch.Room(), room)
	}
	w.failure = w.store(ctx, batch)
	if w.failure == nil {
		w.mark.advance(w.cursor.Load())
	}
	return w.failure
}

// Abandon makes appends give up early, for a writer that has heard of a later epoch, or has lost its majority.
func (w *Writer) Abandon() { w.abandoned.Store(true) }

// Close waits for an append in flight, and syncs the high-water mark. Closing
// again does nothing.
func (w *Writer) Close() error {
	w.appending.Lock()
	defer w.appending.Unlock()
	mark := w.mark
	w.mark = nil
	w.encoder = encoder{}
	w.failure = ErrClosed
	return mark.close()
}

func (w *Writer) store(ctx context.Context, batch *Batch) error {
	record, end := w.encoder.encode(w.Cursor(), w.epoch, w.id, batch)
	if err := w.send(ctx, end.Sequence, record); err != nil {
		return err
	}
	w.cursor.Store(&end)
	return nil
}

// send repeats the same bytes until it knows their fate. At most one copy can
// land, because each names its sequence.
func (w *Writer) send(ctx context.Context, sequence uint64, record []byte) error {
	deadline := time.Now().Add(appendTimeout)
	for pause, warned := minResendPause, false; ; pause = min(2*pause, maxResendPause) {
		err := w.attempt(ctx, deadline, sequence, record)
		if err == nil || errors.Is(err, ErrFenced) {
			return err
		}
		if errors.Is(err, ErrClosed) || w.abandoned.Load() {
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, ctx.Err())
		case <-time.After(min(pause, time.Until(deadline))):
		}
		if time.Until(deadline) <= 0 {
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		}
		if !warned && time.Until(deadline) < appendTimeout-warnAfter {
			warned = true
			w.journal.log.WarnContext(ctx, "the journal did not confirm an append; sending it again",
				"sequence", sequence, "error", err)
		}
	}
}

func (w *Writer) attempt(ctx context.Context, deadline time.Time, sequence uint64, record []byte) error {
	// A large record gets more time, and so does a slow disk, which repeats would only slow further.
	extra := time.Duration(len(record))*time.Second/minBytesPerSecond + (appendTimeout-time.Until(deadline))/32
	appending, cancelAppend := context.WithTimeout(ctx, min(attemptTimeout+extra, time.Until(deadline)))
	defer cancelAppend()
	if err := w.journal.storage.Append(appending, sequence, record); !errors.Is(err, ErrWrongSequence) {
		return err
	}
	// The refusal is the same whether a rival or an earlier copy took the
	// sequence, or a copy is still on its way. Only the stored bytes can tell.
	loading, cancelLoad := context.WithTimeout(ctx, min(loadTimeout+extra, time.Until(deadline)))
	defer cancelLoad()
	stored, err := w.journal.storage.Load(loading, sequence)
	if err != nil {
		return fmt.Errorf("read back record %d: %w", sequence, err)
	}
	if !bytes.Equal(stored, record) {
		return ErrFenced
	}
	return nil
}
