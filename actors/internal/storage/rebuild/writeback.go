package rebuild

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/persistence"
)

// A state below both of these is rebuilt faster than a store is made or opened.
const smallStateEntries, smallStateBytes = 1000, 256 << 10

// ErrAbandoned means that the broker holds what the journal may lack. Its store is still good.
var ErrAbandoned = errors.New("a write-back was given up")

// writeBacks is how a state's write-backs stand.
type writeBacks struct {
	// stored tells that the store has rows, or is about to. It belongs to the state's driver.
	stored bool
	pacer  pacer
	// latestEnded is that of the write-back that was begun last. It belongs to the driver too.
	latestEnded <-chan struct{}
	// unconfirmed is set while one waits for the journal, and unfinished counts those not yet written.
	unconfirmed atomic.Bool
	unfinished  atomic.Int32
	storing     sync.WaitGroup
	saved       atomic.Uint64
	failure     atomic.Pointer[error]

	wanted atomic.Bool
	// waiting guards next, which is closed when a write-back that has yet to begin has ended.
	waiting sync.Mutex
	next    chan struct{}
}

// WantWriteBack asks for one soon, though none is due. Any goroutine may call it.
func (s *State) WantWriteBack() {
	s.wanted.Store(true)
	background.Signal(s.bell)
}

// Flush returns when the store has all that the broker had at the call, or has no rows at all. It
// is for any goroutine but the state's driver.
func (s *State) Flush(ctx context.Context) error {
	s.waiting.Lock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	ended := s.next
	s.waiting.Unlock()
	if err := s.Err(); err != nil {
		return err
	}
	s.WantWriteBack()
	select {
	case <-ended:
		return s.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// takeWaiters returns what wakes the calls of Flush so far.
func (s *State) takeWaiters() (wake func()) {
	s.waiting.Lock()
	defer s.waiting.Unlock()
	s.wanted.Store(false)
	ended := s.next
	s.next = nil
	return func() {
		if ended != nil {
			close(ended)
		}
	}
}

// Saved returns the sequence of the record at which the store stands, or 0.
func (s *State) Saved() uint64 { return s.saved.Load() }

// Bell is signalled when the state's driver should call [State.Err] and [State.BeginWriteBack],
// though it has nothing else to do.
func (s *State) Bell() <-chan struct{} { return s.bell }

// Err returns why the store can no longer be used, or nil.
func (s *State) Err() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Fail tells the state's driver that the store has failed. Any goroutine may call it.
func (s *State) Fail(cause error) {
	s.failure.CompareAndSwap(nil, &cause)
	s.takeWaiters()()
	background.Signal(s.bell)
}

// WriteBack is the rows that had changed at one moment. They wait for the journal to hold all that
// the broker had done by then, so the store is never ahead of it.
type WriteBack struct {
	state *State
	rows  *table.WriteBack
	wake  func()
	// ended is closed when the rows are stored or have failed, and the state tells so.
	ended chan struct{}
}

// BeginWriteBack returns nil unless one is due or wanted. It is for the state's driver, who must go on with
// [WriteBack.Confirm] or [WriteBack.Abandon]. It may wait for the store, but never for the journal.
func (s *State) BeginWriteBack() *WriteBack {
	tables := s.Broker.Tables()
	pause := s.pacer.pauseAt(tables.Backlog())
	if pause > 0 && !s.unconfirmed.Load() {
		s.yieldToWriteBack(pause)
	}
	due := tables.WriteBackDue()
	wanted := s.wanted.Load() && s.unfinished.Load() == 0
	if !due && !wanted || s.unconfirmed.Load() || s.Err() != nil {
		return nil
	}
	if !due && s.isSmall() {
		s.takeWaiters()()
		return nil
	}
	if s.waitsForRoom() {
		return nil
	}
	// The tables would wait for the one before too, but might go on before its failure has been noted.
	s.storing.Wait()
	if s.Err() != nil {
		return nil
	}
	s.stored = true
	s.unconfirmed.Store(true)
	s.unfinished.Add(1)
	w := &WriteBack{state: s, wake: s.takeWaiters(), rows: tables.BeginWriteBack(), ended: make(chan struct{})}
	s.latestEnded = w.ended
	return w
}

// yieldToWriteBack waits for the one in flight, but no longer than a span. The tables learn of its end before the
// state does. A driver that went on then might or might not see its failure, or begin the next one.
func (s *State) yieldToWriteBack(span time.Duration) {
	select {
	case <-s.latestEnded:
	case <-time.After(span):
	}
}

func (s *State) isSmall() bool {
	return !s.stored && s.Broker.Position() < smallStateEntries && s.Broker.Tables().UnwrittenBytes() < smallStateBytes
}

// waitsForRoom keeps rows in memory while the disk is full, since a write that fails stops the leader.
// Memory is bounded too, so at twice the cache's size the write is tried all the same.
func (s *State) waitsForRoom() bool {
	tables := s.Broker.Tables()
	unwritten := tables.UnwrittenBytes()
	// Rows that have changed again and again count in unwritten each time.
	const deletionsBytes = 8 << 20
	if s.hasRoom == nil || s.hasRoom(min(unwritten, 2*int(s.Broker.StateBytes())+deletionsBytes)) {
		return false
	}
	return unwritten <= max(2*tables.Stats().Limit, smallStateBytes) || !tables.WriteBackDue()
}

// Confirm starts the writing. The goroutine that adds to the tail calls it, once the tail has every entry that the
// rows hold. The rows hold all entries up to before, and may lack some of the later ones.
func (w *WriteBack) Confirm(before persistence.Cursor) {
	s := w.state
	changes, err := s.Tail.Save(s.store)
	if err != nil {
		s.Fail(err)
		w.Abandon()
		return
	}
	w.start(changes, checkpoint{Layout: layout, Before: before, Tail: changes.TailHeader, Purged: s.Purged.Load()})
}

// start writes the rows in the background. Without a tail they get no checkpoint.
func (w *WriteBack) start(tail *index.TailChanges, at checkpoint) {
	s := w.state
	// It is counted first, since the driver may wait for it as soon as it is confirmed.
	s.storing.Add(1)
	s.unconfirmed.Store(false)
	go func() {
		defer s.storing.Done()
		defer close(w.ended)
		err := w.store(tail, at)
		if err == nil {
			s.saved.Store(at.Tail.End.Sequence)
		} else {
			s.Fail(err)
		}
		s.unfinished.Add(-1)
		w.wake()
		background.Signal(s.bell)
	}()
}

func (w *WriteBack) store(tail *index.TailChanges, at checkpoint) error {
	own := []index.Row{{Key: checkpointKey}}
	if tail != nil {
		stretches, err := tail.Rows()
		if err != nil {
			w.rows.Abandon()
			return err
		}
		own = slices.Concat(stretches, []index.Row{{Key: checkpointKey, Value: at.encode()}})
	}
	return w.rows.Store(func(yield func(key, value []byte) bool) {
		for _, row := range own {
			if !yield(row.Key, row.Value) {
				return
			}
		}
	})
}

// Abandon is for rows that the journal may lack. No later write-back begins.
func (w *WriteBack) Abandon() {
	w.rows.Abandon()
	w.state.Fail(ErrAbandoned)
	w.wake()
}
