package store

import (
	"sync"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/persistence/embedded"
)

// readTailFrom lets the reader take the index of the latest records from a data directory's state. That
// is opened when it is first needed, and done without if it is missing or damaged.
func (s *Store) readTailFrom(dir *embedded.Directory) {
	const cacheBytes = 8 << 20
	var opening sync.Once
	var state *diskstore.Store
	rows := func() table.Reader {
		opening.Do(func() { state, _ = diskstore.OpenToRead(dir.Path(embedded.StateFolder), cacheBytes) })
		if state == nil {
			return nil
		}
		return state
	}
	s.Tail = index.Checked{Tail: index.StoredTail(rows), Journal: s.Reader}
	closeJournal := s.close
	s.close = func() error {
		opening.Do(func() {})
		if state != nil {
			_ = state.Close() // It was only read.
		}
		return closeJournal()
	}
}
