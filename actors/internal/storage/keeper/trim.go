package keeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/parley/parley/persistence"
)

// list finds the snapshots, and removes those that are of no use.
func (k *Keeper) list(ctx context.Context) error {
	if k.listed {
		return nil
	}
	whole, broken, err := k.Journal.Snapshots(ctx)
	if err != nil {
		return err
	}
	k.snapshots = nil
	for _, snapshot := range whole {
		if slices.Contains(k.bad, snapshot.Name) {
			broken = append(broken, snapshot.Name)
		} else {
			k.snapshots = append(k.snapshots, snapshot)
		}
	}
	for _, name := range broken {
		if err := k.Journal.RemoveSnapshot(ctx, name); err != nil {
			return err
		}
	}
	k.listed = true
	k.bad = nil
	return nil
}

// retention tells how much history a trim leaves.
type retention int

const (
	// keepWindow leaves what [Config] asks for, as far as the disk allows.
	keepWindow retention = iota
	// keepNothing leaves only what the last two snapshots need.
	keepNothing
)

// trim moves the start of history on, one snapshot at a time.
func (k *Keeper) trim(ctx context.Context, keep retention) error {
	for {
		if err := k.clearBehind(ctx); err != nil {
			return err
		}
		moved, err := k.moveStart(ctx, keep)
		if !moved || err != nil {
			return err
		}
	}
}

// clearBehind removes the records and snapshots before the start of history.
func (k *Keeper) clearBehind(ctx context.Context) error {
	extent, err := k.Journal.Extent(ctx)
	if err == nil && extent.Trimming {
		err = k.Journal.FinishTrim(ctx, extent.First)
		if err == nil {
			extent, err = k.Journal.Extent(ctx)
		}
	}
	if err != nil {
		return err
	}
	if k.extent == (persistence.Extent{}) {
		k.boundEarlierRecords(extent.Bytes)
	}
	moved := extent.First != k.extent.First
	k.extent = extent
	// A backup that has begun since the start moved reads none of these.
	if moved || !k.isHeld() {
		err = k.removeBehind(ctx, extent.First)
	}
	if moved {
		k.recount(ctx)
	}
	return err
}

func (k *Keeper) isHeld() bool {
	k.trimming.Lock()
	defer k.trimming.Unlock()
	return !time.Now().After(k.heldUntil)
}

// moveStart has history start at the next snapshot, if it may.
func (k *Keeper) moveStart(ctx context.Context, keep retention) (moved bool, err error) {
	// next is the first snapshot at which history does not start already.
	next := slices.IndexFunc(k.snapshots, func(s *persistence.Snapshot) bool {
		return s.Cursor.Sequence >= k.extent.First
	})
	if next < 0 || !inSeparateFiles(k.snapshots[next:]) {
		return false, nil
	}
	low := k.usage.Load().isLow(k.stateBytes.Load())
	if !low && (k.isHeld() || keep == keepWindow && !k.isPastWindow(next)) {
		return false, nil
	}
	if err := k.checkWhole(ctx, k.snapshots[next], k.snapshots[len(k.snapshots)-1]); err != nil {
		return false, err
	}
	k.trimming.Lock()
	defer k.trimming.Unlock()
	// A backup may have begun during the check.
	if !low && time.Now().Before(k.heldUntil) {
		return false, nil
	}
	return true, k.Journal.BeginTrim(ctx, k.snapshots[next])
}

// inSeparateFiles tells whether no single damaged byte could ruin all of the snapshots.
func inSeparateFiles(snapshots []*persistence.Snapshot) bool {
	return slices.ContainsFunc(snapshots, func(s *persistence.Snapshot) bool { return !s.SharesFiles(snapshots[0]) })
}

// removeBehind removes the snapshots before the one at which the records start, but leaves two in separate files.
func (k *Keeper) removeBehind(ctx context.Context, first uint64) error {
	for len(k.snapshots) > 2 && inSeparateFiles(k.snapshots[1:]) && k.snapshots[1].Cursor.Sequence < first {
		if err := k.Journal.RemoveSnapshot(ctx, k.snapshots[0].Name); err != nil {
			return err
		}
		k.snapshots = k.snapshots[1:]
	}
	return nil
}

// isPastWindow tells whether the history before a snapshot is more than was asked for.
func (k *Keeper) isPastWindow(base int) bool {
	// If it was taken while the clock was ahead, a later one tells how old it is at least.
	isOld := func(s *persistence.Snapshot) bool { return k.Now().Sub(s.Taken) >= k.History }
	return historyBytes(k.extent, k.snapshots) > k.HistoryBytes || slices.ContainsFunc(k.snapshots[base:], isOld)
}

// historyBytes is the room that the records take, and the snapshots but the two that must stay.
func historyBytes(extent persistence.Extent, snapshots []*persistence.Snapshot) uint64 {
	bytes := extent.Bytes
	for _, snapshot := range snapshots[:max(0, len(snapshots)-2)] {
		bytes += snapshot.Bytes
	}
	return bytes
}

// checkWhole reads back the snapshots that a trim would rely on.
func (k *Keeper) checkWhole(ctx context.Context, snapshots ...*persistence.Snapshot) error {
	for _, snapshot := range snapshots {
		if snapshot.Name == k.trusted {
			continue
		}
		if err := k.Journal.CheckSnapshot(ctx, snapshot); err != nil {
			if errors.Is(err, persistence.ErrBadSnapshot) {
				k.bad = append(k.bad, snapshot.Name)
			}
			return err
		}
	}
	return nil
}
