package keeper

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/persistence"
)

const (
	// unpacedBytes is the start of a snapshot, which is over too soon to be worth a rest.
	unpacedBytes = 4 << 20
	// longestRest keeps a stall of the disk from being doubled.
	longestRest = 50 * time.Millisecond
)

// pacedJournal returns a journal for writing one snapshot. While requests are being stored, it rests as long as it
// works, unless the disk is low and needs the snapshot soon. It fails before the snapshot would fill the disk.
func (k *Keeper) pacedJournal() *persistence.Journal {
	rested := time.Now()
	journaled := k.journaled.Load()
	return k.Journal.Paced(func(ctx context.Context, bytes int) error {
		// A stream that has found the disk full takes nothing more until the next start.
		disk := k.measure(ctx)
		if disk.journal.Known && disk.journal.Free < disk.minFreeForJournal()+uint64(bytes) {
			return ErrNoRoom
		}
		written := k.written.Add(uint64(bytes))
		busy := k.journaled.Load() != journaled
		if busy && written > unpacedBytes && !disk.isLow(k.stateBytes.Load()) {
			background.Pause(ctx, min(time.Since(rested), longestRest))
		}
		rested = time.Now()
		journaled = k.journaled.Load()
		return nil
	})
}
