// Package diskstore keeps the state's rows on disk, in Pebble.
//
// The store is a cache of the journal. So it has no log of its own, and it answers damage with an
// error that wraps [table.ErrStore], where Pebble would end the process.
package diskstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/persistence/embedded"
)

const scratchPrefix = "parley-state-"

var errClosed = errors.New("it is closed")

// Store is a [table.Store] in a directory. It makes no file before its first write.
type Store struct {
	budgetBytes int64
	temporary   bool
	readOnly    bool
	// alive ends, with the cause, when the store fails or is closed.
	alive context.Context
	end   context.CancelCauseFunc
	files *fileSystem

	// use is shared by whatever uses the database, which panics if it is closed meanwhile.
	use     sync.RWMutex
	dir     string
	scratch *embedded.Scratch
	db      *pebble.DB
	options *pebble.Options

	// writing guards highestKeys, which has the highest key written to each table since the opening.
	writing     sync.Mutex
	highestKeys [256][]byte
	// purging is a lock that a caller can give up waiting for.
	purging chan struct{}

	snapshots sync.Map // the open ones, as keys
	writes    atomic.Uint64
	reclaimer sync.WaitGroup
}

// Open opens the store in a directory, which need not exist. budgetBytes bounds its memory.
func Open(dir string, budgetBytes int64) (*Store, error) {
	return newStore(dir, budgetBytes, false).openIfThere()
}

// OpenToRead is like [Open], and changes none of the store's files.
func OpenToRead(dir string, budgetBytes int64) (*Store, error) {
	s := newStore(dir, budgetBytes, false)
	s.readOnly = true
	return s.openIfThere()
}

func (s *Store) openIfThere() (*Store, error) {
	_, err := os.Stat(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	err = s.makeFiles()
	if err != nil {
		s.end(err)
		return nil, failure(err)
	}
	return s, nil
}

// NewScratch returns an empty store in a temporary folder of parent, or if that is empty of the
// system's folder for such things. Close removes it, or after a crash the next such store does.
func NewScratch(parent string, budgetBytes int64) *Store {
	return newStore(parent, budgetBytes, true)
}

func newStore(dir string, budgetBytes int64, temporary bool) *Store {
	s := &Store{dir: dir, budgetBytes: budgetBytes, temporary: temporary, purging: make(chan struct{}, 1)}
	s.alive, s.end = context.WithCancelCause(context.Background())
	s.files = newFileSystem(!temporary)
	return s
}

func (s *Store) isOpen() bool {
	s.use.RLock()
	defer s.use.RUnlock()
	return s.db != nil
}

// makeFiles opens Pebble, unless it is open.
func (s *Store) makeFiles() (err error) {
	if s.isOpen() {
		return nil
	}
	s.use.Lock()
	defer s.use.Unlock()
	if s.alive.Err() != nil {
		return context.Cause(s.alive)
	}
	if s.temporary && s.scratch == nil {
		err = os.MkdirAll(cmp.Or(s.dir, os.TempDir()), 0o700)
		if err != nil {
			return err
		}
		s.scratch, err = embedded.NewScratch(s.dir, scratchPrefix)
		if err != nil {
			return err
		}
		s.dir = s.scratch.Path
	}
	err = s.openDatabase()
	if err != nil {
		return err
	}
	if !s.readOnly {
		s.reclaimer.Go(s.reclaimWhenQuiet)
	}
	return nil
}

func (s *Store) openDatabase() (err error) {
	defer func() {
		// Pebble trusts parts of its files that have no checksum.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("open %s: %v", s.dir, cause)
		}
	}()
	if !s.readOnly {
		if err := removeLogs(s.dir); err != nil {
			return err
		}
	}
	s.options = s.pebbleOptions()
	s.options.ReadOnly = s.readOnly
	s.db, err = pebble.Open(s.dir, s.options)
	return err
}

// removeLogs removes the write-ahead logs, which Pebble makes although they are off and hold no row. It would
// flush one as it opens, and if that write failed, as on a full disk, it would try again for ever.
func removeLogs(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".log" {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// closeDatabase gives up any compaction, which Pebble would wait for.
func (s *Store) closeDatabase() error {
	s.files.closing.Store(true)
	defer s.files.closing.Store(false)
	db := s.db
	s.db = nil
	return db.Close()
}

func failure(cause error) error { return fmt.Errorf("%w: %w", table.ErrStore, cause) }

// Err returns why the store can no longer be used, or nil. Damage may be met in the background.
func (s *Store) Err() error {
	if s.alive.Err() == nil {
		return nil
	}
	return failure(context.Cause(s.alive))
}

// Done is closed once Err is not nil.
func (s *Store) Done() <-chan struct{} { return s.alive.Done() }

// using runs work unless the store has failed, and keeps it from being closed meanwhile.
func (s *Store) using(work func() error) error {
	s.use.RLock()
	defer s.use.RUnlock()
	if s.alive.Err() != nil {
		return s.Err()
	}
	err := work()
	if s.alive.Err() != nil {
		return s.Err()
	}
	if err != nil {
		return failure(err)
	}
	return nil
}

// Figures tell what a store costs.
type Figures struct {
	// DiskBytes is the size of its files.
	DiskBytes int64
	// WrittenBytes counts what it has written since it was opened, compactions included.
	WrittenBytes int64
	// CacheBytes is what its cache of blocks holds now.
	CacheBytes int64
}

// Figures returns the present figures. A store that has failed or is closed has no sizes.
func (s *Store) Figures() Figures {
	figures := Figures{WrittenBytes: s.files.writtenBytes.Load()}
	_ = s.using(func() error {
		if s.db != nil {
			metrics := s.db.Metrics()
			figures.DiskBytes = int64(metrics.DiskSpaceUsage()) + s.files.stagedBytes.Load()
			figures.CacheBytes = metrics.BlockCache.Size
		}
		return nil
	})
	return figures
}

// Close implements [table.Store]. It may be called again.
func (s *Store) Close() error {
	s.end(errClosed)
	s.use.Lock()
	var err error
	if s.db != nil {
		for open := range s.snapshots.Range {
			err = errors.Join(err, open.(*snapshot).release())
		}
		err = errors.Join(err, s.closeDatabase())
	}
	if s.scratch != nil {
		err = errors.Join(err, s.scratch.Remove())
		s.scratch = nil
	}
	s.use.Unlock()
	s.reclaimer.Wait()
	return err
}
