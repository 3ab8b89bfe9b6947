package actors

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/storage/diskstore"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const (
	progressInterval = 5 * time.Second
	// fullDiskPause is the time between attempts to load a state whose store found the disk full.
	fullDiskPause = 2 * time.Second
)

// localState is the state that this process holds, as the leader or a standby, with its store in the
// data directory.
type localState struct {
	*rebuild.State
	store *diskstore.Store
}

// load returns the state at the journal's end: from the store if that is good, and otherwise from the
// latest good snapshot. It must be passed to unload.
func (b *Broker) load(ctx context.Context) (*localState, error) {
	began := time.Now()
	if b.journal.Load() == nil {
		if err := b.openJournal(ctx); err != nil {
			return nil, err
		}
	}
	local, err := b.loadFromJournal(ctx)
	switch {
	case errors.Is(err, rebuild.ErrNoBase):
		return nil, &persistence.DamageError{Problem: err.Error()}
	case diskstore.DiskFull(err):
		return nil, fmt.Errorf("the disk is full at %s: make room for the state; nothing acknowledged is lost: %w",
			b.dir.Path(), err)
	case err != nil:
		return nil, fmt.Errorf("rebuild the state: %w", err)
	}
	outcome := "state rebuilt"
	if local.Resumed.Sequence > 0 {
		outcome = "state loaded from its store"
	}
	took := time.Since(began).Round(time.Millisecond)
	b.config.Logger.Info(outcome, "broker", b.config.Broker, "position", local.Broker.Position(), "took", took)
	b.state.Store(local)
	return local, nil
}

func (b *Broker) loadFromJournal(ctx context.Context) (*localState, error) {
	local := &localState{}
	open := func() (_ table.Store, err error) {
		local.store, err = diskstore.Open(b.dir.Path(embedded.StateFolder), int64(b.config.memory.Store))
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
		b.config.Logger.Warn("rebuilding the state from the journal", "reason", err)
	}
	replaced := false
	builder := rebuild.Builder{Reader: b.Journal(), Core: b.core, HasRoom: b.storeHasRoom, Progress: b.logProgress()}
	builder.NewStore = func() (table.Store, error) {
		replaced = true
		if err := b.removeStore(); err != nil {
			return nil, err
		}
		return open()
	}
	local.State, err = builder.Load(ctx, kept)
	if replaced && diskstore.DiskFull(err) {
		// The journal needs the room more than half a state does.
		err = errors.Join(err, b.removeStore())
	}
	return local, err
}

func (b *Broker) removeStore() error { return os.RemoveAll(b.dir.Path(embedded.StateFolder)) }

// storeHasRoom leaves a little for the journal.
func (b *Broker) storeHasRoom(bytes int) bool {
	usage, err := disk.Usage(b.dir.Path())
	return err != nil || usage.Free > uint64(bytes)+fullDiskBytes
}

func (b *Broker) logProgress() func(done, total uint64) {
	logged := time.Now()
	return func(done, total uint64) {
		if time.Since(logged) >= progressInterval {
			logged = time.Now()
			b.config.Logger.Info("loading the state", "broker", b.config.Broker, "percent", 100*done/max(total, 1))
		}
	}
}

// unload saves a state for the next load, unless the cause of its end casts doubt on its store.
func (b *Broker) unload(local *localState, cause error) {
	b.state.Store(nil)
	fault := local.Broker.Err()
	if errors.Is(cause, table.ErrStore) {
		fault = cause
	}
	if fault == nil {
		fault = errors.Join(local.Save(), local.store.Err())
	}
	err := local.Close()
	if fault != nil && !diskstore.DiskFull(fault) && !errors.Is(fault, rebuild.ErrAbandoned) {
		b.config.Logger.Error("dropping the state's store, which the journal will rebuild", "reason", fault)
		err = b.removeStore()
	}
	if err != nil {
		b.config.Logger.Warn("the state's store was not closed in good order", "error", err)
	}
}

// scratch returns a builder of further states, each of which may cache so many bytes.
func (b *Broker) scratch(bytes int) rebuild.Builder {
	return rebuild.OnScratch(b.Journal(), b.core, b.dir.Path(embedded.ScratchFolder), memory.CachesOf(bytes))
}
