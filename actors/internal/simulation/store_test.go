package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync/atomic"

	"github.com/parley/parley/actors/internal/core/table"
)

// storeWrite names the call with which a process writes rows back.
const storeWrite = "write-back"

var errStoreFault = fmt.Errorf("%w: as the seed has it", table.ErrStore)

// stores is what processes have written back, and the next may start from.
type stores struct {
	// storeRandom is apart from the world's, since what it is asked depends on the cache.
	storeRandom *rand.Rand
	// written has each store as it was after each write.
	written []*table.Memory
	// left is the store of the process that ended last, or nil.
	left *table.Memory
}

// keptStore returns what a process finds in its data directory, which may be nothing.
func (w *world) keptStore() *table.Memory {
	var kept *table.Memory
	var what string
	switch draw := w.storeRandom.IntN(8); {
	case draw == 0 || len(w.written) == 0:
		w.tally["store lost"]++
		return table.NewMemory()
	case draw == 1:
		what = "store put back older"
		kept = w.written[w.storeRandom.IntN(len(w.written))]
	case draw == 2 && w.foreign != nil:
		what = "store of another journal"
		kept = w.foreign
	case w.left == nil || draw == 3 && len(w.processes) > 0:
		what = "store of another process"
		kept = w.written[len(w.written)-1]
	default:
		what = "store kept"
		kept = w.left
	}
	w.tally[what]++
	return kept.Copy()
}

// faultyStore is a store as one process reaches it. Only the scheduler arms its faults.
type faultyStore struct {
	*table.Memory
	process *process
	// readsToFault counts down to a read of the broker's that fails.
	readsToFault atomic.Int64
	// snapshotsFail makes every read fail that goes on beside the broker.
	snapshotsFail atomic.Bool
	// writeFault is the fate of the next write, which it meets before or after it has taken effect.
	writeFault      string
	faultAfterWrite bool
	// failed tells that a fault has struck.
	failed atomic.Bool
}

func (p *process) openStore(rows *table.Memory) *faultyStore {
	store := &faultyStore{Memory: rows, process: p}
	p.store.Store(store)
	return store
}

// arm has the store fail soon.
func (s *faultyStore) arm() {
	w := s.process.world
	switch w.random.IntN(5) {
	case 0, 1:
		s.readsToFault.Store(1 + w.random.Int64N(20))
	case 2:
		s.snapshotsFail.Store(true)
	default:
		s.writeFault = pick(w, " fails", " crashes")
		s.faultAfterWrite = pick(w, true, false)
	}
}

func (s *faultyStore) disarm() {
	s.readsToFault.Store(0)
	s.snapshotsFail.Store(false)
	s.writeFault = ""
}

func (s *faultyStore) fault() error {
	s.failed.Store(true)
	return errStoreFault
}

// readFault passes over the reserved rows, since other goroutines read those at times of their own.
func (s *faultyStore) readFault(key []byte) error {
	if len(key) > 0 && key[0] != table.Reserved && s.readsToFault.Add(-1) == 0 {
		return s.fault()
	}
	return nil
}

func (s *faultyStore) Get(key []byte) ([]byte, error) {
	if err := s.readFault(key); err != nil {
		return nil, err
	}
	return s.Memory.Get(key)
}

func (s *faultyStore) GetAll(keys [][]byte, found func(index int, value []byte) error) error {
	if err := s.readFault(keys[0]); err != nil {
		return err
	}
	return s.Memory.GetAll(keys, found)
}

func (s *faultyStore) Scan(from, to []byte, each func(key, value []byte) bool) error {
	if err := s.readFault(from); err != nil {
		return err
	}
	return s.Memory.Scan(from, to, each)
}

func (s *faultyStore) Snapshot() table.Snapshot { return faultySnapshot{s.Copy(), s} }

// Write waits for the scheduler, so that the broker goes on meanwhile. A steady store writes at once.
func (s *faultyStore) Write(changes iter.Seq2[[]byte, []byte]) error {
	p := s.process
	rows, err := copyChanges(changes)
	if err != nil {
		post(p, &p.reports, func() { p.failf("%v", err) })
		return err
	}
	if !p.steadyStores {
		return p.reach(context.Background(), storeWrite, func() answer { return answer{err: s.land(rows)} }).err
	}
	err = s.Memory.Write(rows)
	written := s.Copy()
	post(p, &p.reports, func() { p.written = append(p.written, written) })
	return err
}

// land runs on the scheduler.
func (s *faultyStore) land(rows iter.Seq2[[]byte, []byte]) error {
	p := s.process
	fate := s.writeFault
	s.writeFault = ""
	if fate == "" || s.faultAfterWrite {
		if err := s.Memory.Write(rows); err != nil {
			return err
		}
		p.written = append(p.written, s.Copy())
	}
	if fate == "" {
		return nil
	}
	p.note(storeWrite+fate, p.id)
	if fate == " crashes" {
		p.crash("crash")
	}
	return s.fault()
}

// copyChanges checks that they come in order, as a store on disk needs them.
func copyChanges(changes iter.Seq2[[]byte, []byte]) (iter.Seq2[[]byte, []byte], error) {
	var keys, values [][]byte
	for key, value := range changes {
		if len(keys) > 0 && bytes.Compare(keys[len(keys)-1], key) >= 0 {
			return nil, fmt.Errorf("a write-back has the key %q after %q", key, keys[len(keys)-1])
		}
		if value != nil && len(value) == 0 {
			return nil, fmt.Errorf("a write-back has an empty value for %q", key)
		}
		keys = append(keys, bytes.Clone(key))
		values = append(values, bytes.Clone(value))
	}
	return func(yield func(key, value []byte) bool) {
		for i := range keys {
			if !yield(keys[i], values[i]) {
				return
			}
		}
	}, nil
}

type faultySnapshot struct {
	*table.Memory
	of *faultyStore
}

func (s faultySnapshot) Get(key []byte) ([]byte, error) {
	if s.of.snapshotsFail.Load() {
		return nil, s.of.fault()
	}
	return s.Memory.Get(key)
}

func (s faultySnapshot) Scan(from, to []byte, each func(key, value []byte) bool) error {
	if s.of.snapshotsFail.Load() {
		return s.of.fault()
	}
	return s.Memory.Scan(from, to, each)
}

// explains reports whether an error comes from a fault that the seed has planted in the process's store.
func (p *process) explains(err error) bool {
	return errors.Is(err, errStoreFault) && p.store.Load().failed.Load()
}
