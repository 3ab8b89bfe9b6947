package replay

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/actors/internal/storage/rebuild"
)

// DefaultMemoryBytes is the default of [Room.MemoryBytes].
const DefaultMemoryBytes = 256 << 20

// Room bounds the states that a [History] rebuilds. What does not fit in memory goes to temporary
// files, which [History.Close] removes.
type Room struct {
	// MemoryBytes is for the caches of all of them together.
	MemoryBytes int
	// Dir is where the files go: by default, the system's folder for such things.
	Dir string
	// HasDisk, if set, is asked before each write. A question fails if it says no.
	HasDisk func() bool
}

// One wide state gets half of the memory. The narrow ones get an eighth each, and so does what an
// export or a diff holds while it runs.
const keptWide, keptNarrow, wideShare, narrowShare = 1, 3, 2, 8

func (r Room) share(oneIn int) memory.Caches {
	return memory.CachesOf(cmp.Or(r.MemoryBytes, DefaultMemoryBytes) / oneIn)
}

// newStore returns an empty store, which makes no file before its first write.
func (r Room) newStore(cacheBytes int) table.Store {
	return guardedStore{Store: diskstore.NewScratch(r.Dir, int64(cacheBytes)), room: r}
}

func (h *History) builder(of subject) rebuild.Builder {
	caches := h.room.share(narrowShare)
	if of.isWide() {
		caches = h.room.share(wideShare)
	}
	builder := rebuild.OnScratch(h.reader, h.core, h.room.Dir, caches)
	builder.NewStore = func() (table.Store, error) { return h.room.newStore(caches.Store), nil }
	return builder
}

type guardedStore struct {
	table.Store
	room Room
}

func (s guardedStore) Write(changes iter.Seq2[[]byte, []byte]) error {
	if s.room.HasDisk != nil && !s.room.HasDisk() {
		return fmt.Errorf("%w: the disk at %s has no room to spare for so large a past state; "+
			"ask about one group or key, or run parley console on a backup elsewhere", table.ErrStore, s.room.Dir)
	}
	return s.Store.Write(changes)
}
