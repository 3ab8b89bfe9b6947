// Package localstate holds the state of a process, which it has as the leader or as a standby: it loads
// that, looks after its store in the data directory, and saves it for the next load.
package localstate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const progressInterval = 5 * time.Second

// Config holds the parts of a holder.
type Config struct {
	Core broker.Config
	// CacheBytes is the memory for the store.
	CacheBytes int
	Journal    *journal.Link
	Dir        *embedded.Directory
	Disk       *diskspace.Gauge
	Logger     *slog.Logger
	// Reached returns the sequence of the last record that the state has, or 0 while it is being loaded.
	Reached func() uint64
}

// Holder has at most one state at a time. Load and Unload belong to one goroutine, and the rest is safe
// for concurrent use.
type Holder struct {
	config Config
	// current is nil while no state is loaded.
	current atomic.Pointer[State]
}

// State is a loaded state, with its store.
type State struct {
	*rebuild.State
	store *diskstore.Store
}

// NewHolder returns one that has no state yet.
func NewHolder(config Config) *Holder { return &Holder{config: config} }

// Load returns the state at the journal's end: from the store if that is good, and otherwise from the
// latest good snapshot. It must be passed to Unload.
func (h *Holder) Load(ctx context.Context) (*State, error) {
	began := time.Now()
	if err := h.config.Journal.Open(ctx, h.storedRows); err != nil {
		return nil, err
	}
	local, err := h.loadFromJournal(ctx)
	switch {
	case errors.Is(err, rebuild.ErrNoBase):
		return nil, &persistence.DamageError{Problem: err.Error()}
	case diskstore.DiskFull(err):
		return nil, fmt.Errorf("the disk is full at %s: make room for the state; nothing acknowledged is lost: %w",
			h.config.Dir.Path(), err)
	case err != nil:
		return nil, fmt.Errorf("rebuild the state: %w", err)
	}
	outcome := "state rebuilt"
	if local.Resumed.Sequence > 0 {
		outcome = "state loaded from its store"
	}
	took := time.Since(began).Round(time.Millisecond)
	h.config.Logger.Info(outcome, "broker", h.config.Core.Name, "position", local.Broker.Position(), "took", took)
	h.current.Store(local)
	return local, nil
}

func (h *Holder) loadFromJournal(ctx context.Context) (*State, error) {
	local := &State{}
	open := func() (_ table.Store, err error) {
		local.store, err = diskstore.Open(h.config.Dir.Path(embedded.StateFolder), int64(h.config.CacheBytes))
		if err != nil {
			return nil, err
		}
		return local.store, nil
	}
	kept, err := open()
	if diskstore.DiskFull(err) {
		return nil, err
	}
	if err != nil {
		h.config.Logger.Warn("rebuilding the state from the journal", "reason", err)
	}
	replaced := false
	builder := rebuild.Builder{
		Reader:   h.config.Journal.Reader(),
		Core:     h.config.Core,
		HasRoom:  h.config.Disk.FitsStore,
		Progress: h.logProgress(),
	}
	builder.NewStore = func() (table.Store, error) {
		replaced = true
		if err := h.removeStore(); err != nil {
			return nil, err
		}
		return open()
	}
	local.State, err = builder.Load(ctx, kept)
	if replaced && diskstore.DiskFull(err) {
		// The journal needs the room more than half a state does.
		err = errors.Join(err, h.removeStore())
	}
	return local, err
}

func (h *Holder) removeStore() error { return os.RemoveAll(h.config.Dir.Path(embedded.StateFolder)) }

func (h *Holder) logProgress() func(done, total uint64) {
	logged := time.Now()
	return func(done, total uint64) {
		if time.Since(logged) >= progressInterval {
			logged = time.Now()
			h.config.Logger.Info("loading the state", "broker", h.config.Core.Name, "percent", 100*done/max(total, 1))
		}
	}
}

// Unload saves a state for the next load, unless the cause of its end casts doubt on its store.
func (h *Holder) Unload(local *State, cause error) {
	h.current.Store(nil)
	fault := local.Broker.Err()
	if errors.Is(cause, table.ErrStore) {
		fault = cause
	}
	if fault == nil {
		fault = errors.Join(local.Save(), local.store.Err())
	}
	err := local.Close()
	if fault != nil && !diskstore.DiskFull(fault) && !errors.Is(fault, rebuild.ErrAbandoned) {
		h.config.Logger.Error("dropping the state's store, which the journal will rebuild", "reason", fault)
		err = h.removeStore()
	}
	if err != nil {
		h.config.Logger.Warn("the state's store was not closed in good order", "error", err)
	}
}

// storedRows returns the store of the state, or nil while that is being loaded.
func (h *Holder) storedRows() table.Reader {
	if local := h.current.Load(); local != nil {
		return local.store
	}
	return nil
}

// StoreBytes returns the size of the state's store on disk, or 0 while none is loaded.
func (h *Holder) StoreBytes() uint64 {
	if local := h.current.Load(); local != nil {
		return uint64(local.store.Figures().DiskBytes)
	}
	return 0
}

// Scratch returns a builder of further states, each of which may cache so many bytes.
func (h *Holder) Scratch(bytes int) rebuild.Builder {
	dir := h.config.Dir.Path(embedded.ScratchFolder)
	return rebuild.OnScratch(h.config.Journal.Reader(), h.config.Core, dir, memory.CachesOf(bytes))
}
