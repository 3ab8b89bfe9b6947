package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/persistence"
)

const (
	diskInterval = 200 * time.Millisecond
	// logInterval keeps a broker that works at its limit from filling the log.
	logInterval = 10 * time.Second
)

// ErrNoRoom means that something else has taken the room that was kept for the next snapshot.
var ErrNoRoom = errors.New("the disk has no room for a snapshot")

// Pressure is for [engine.Config]. It accounts for the growth of the state and the journal since the last measurement,
// because a flood could fill a small disk before the next.
func (k *Keeper) Pressure(core *broker.Broker) broker.Pressure {
	stateBytes := core.StateBytes()
	k.stateBytes.Store(stateBytes)
	if stateBytes > k.peakStateBytes.Load() {
		k.peakStateBytes.Store(stateBytes)
	}
	return k.usage.Load().pressure(stateBytes, k.journaled.Load())
}

// Reserve returns how much of the free disk is kept for the present state, beyond MinFreeBytes.
func (k *Keeper) Reserve() uint64 {
	return uint64(k.usage.Load().reserve(float64(k.stateBytes.Load())))
}

// measure reads the free space of the disk. If that is unknown just now, the last measurement stands.
func (k *Keeper) measure(ctx context.Context) *diskUsage {
	k.measuring.Lock()
	defer k.measuring.Unlock()
	now := &diskUsage{latest: *k.latestBytes.Load(), written: k.written.Load(), journaled: k.journaled.Load()}
	now.journal.MinFree = k.MinFreeBytes
	now.journal.Free, now.journal.Known = k.Free(ctx)
	if k.Store != nil {
		now.storeBytes, now.store = k.Store()
	}
	if before := k.usage.Load(); before.journal.Known && !now.journal.Known {
		now.journal = before.journal
	}
	k.usage.Store(now)
	return now
}

// recount measures the disk with the snapshots that exist now. Until then, the written part of a new snapshot counts
// as part of the reserve, so that a trim can first remove the snapshot that it replaces.
func (k *Keeper) recount(ctx context.Context) {
	k.latestBytes.Store(new(latestSizes(k.snapshots)))
	k.written.Store(0)
	k.measure(ctx)
}

func latestSizes(snapshots []*persistence.Snapshot) (sizes [2]uint64) {
	for _, snapshot := range snapshots {
		sizes = [2]uint64{sizes[1], snapshot.Bytes}
	}
	return sizes
}

// watchDisk measures the disk, and logs when new work starts or stops being refused.
func (k *Keeper) watchDisk(ctx context.Context) {
	var loggedFull bool
	var loggedAt time.Time
	for ticks := time.Tick(diskInterval); wait(ctx, ticks, nil); {
		now := k.measure(ctx)
		state := k.stateBytes.Load()
		if now.isLow(state) {
			background.Signal(k.due)
		}

		full := now.pressure(state, now.journaled) >= broker.Short
		if full == loggedFull || time.Since(loggedAt) < logInterval {
			continue
		}
		loggedFull = full
		loggedAt = time.Now()
		if full {
			k.Logger.Error("the disk is nearly full, so new work is refused",
				"free", now.journal.Free, "reserved", uint64(now.reserve(float64(state))), "min_free", k.MinFreeBytes)
		} else {
			k.Logger.Info("the disk has room again", "free", now.journal.Free)
		}
	}
}
