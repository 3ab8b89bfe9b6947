package keeper

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/persistence"
)

// holdInterval is how often a trim that waits for a backup looks again.
const holdInterval = 100 * time.Millisecond

// Attend returns a context that ends when the keeper stops. Its stop then waits for release.
func (k *Keeper) Attend(ctx context.Context) (_ context.Context, release func()) {
	k.attended.RLock()
	ctx, cancel := context.WithCancel(ctx)
	if k.running.Err() != nil {
		cancel()
	}
	unlink := context.AfterFunc(k.running, cancel)
	return ctx, func() {
		unlink()
		cancel()
		k.attended.RUnlock()
	}
}

// HistorySize returns the room that history takes now.
func (k *Keeper) HistorySize(ctx context.Context) (uint64, error) {
	extent, err := k.Journal.Extent(ctx)
	if err != nil {
		return 0, err
	}
	snapshots, _, err := k.Journal.Snapshots(ctx)
	return historyBytes(extent, snapshots), err
}

// GiveUpHistory returns when the journal and the snapshots hold only the state as it is since the
// call, with the place at which history then starts. It waits for a backup that is being read.
func (k *Keeper) GiveUpHistory(ctx context.Context) (start persistence.Cursor, err error) {
	for taken := 0; ctx.Err() == nil; {
		k.working.Lock()
		take := k.needsAnother(taken)
		err = k.round(ctx, take, keepNothing)
		if take {
			taken++
		}
		done := err == nil && !k.needsAnother(taken) && k.startsAtLastTwo()
		if done {
			start = k.snapshots[0].Cursor
		}
		k.working.Unlock()
		if done || err != nil {
			return start, err
		}
		if !take {
			background.Pause(ctx, holdInterval)
		}
	}
	return start, ctx.Err()
}

// needsAnother tells whether, after so many new snapshots, the two that stay still hold traces of history. The index
// of the first new one has hashes of the names and keys in the records before it.
func (k *Keeper) needsAnother(taken int) bool {
	count := len(k.snapshots)
	return taken < 2 || count < 2 || taken == 2 && k.snapshots[count-2].HasIndex()
}

func (k *Keeper) startsAtLastTwo() bool {
	return len(k.snapshots) == 2 && k.snapshots[0].Cursor.Sequence < k.extent.First
}
