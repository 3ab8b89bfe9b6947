package localstate

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/rebuild"
)

const (
	upkeepInterval = time.Second
	// Even a small write-back leads to compactions, so those that are not due are spaced: by the first
	// of these when the journal stands still, and by the second when it does not.
	quietWriteBackSpacing = 10 * time.Second
	busyWriteBackSpacing  = time.Minute
	// purgeRest is how many times as long as a purge took the next one waits.
	purgeRest = 10
	// A purge looks this often whether a state has been loaded, and whether that has caught up.
	loadWaitInterval = 100 * time.Millisecond
	catchUpInterval  = 20 * time.Millisecond
)

// StartUpkeep looks after the store of whichever state is loaded.
func (h *Holder) StartUpkeep(ctx context.Context) (stop func()) {
	return background.Spawn(ctx, h.tendStore, h.purgeBehindHistory)
}

// tendStore notices a store that has failed in the background, and keeps one from lagging when too
// little changes for a write-back to fall due.
func (h *Holder) tendStore(ctx context.Context) {
	var before uint64
	var askedAt time.Time
	behindSince := time.Now()
	background.Every(ctx, upkeepInterval, func() {
		local := h.current.Load()
		if local == nil {
			return
		}
		if err := local.store.Err(); err != nil {
			local.Fail(err)
		}
		reached := h.config.Reached()
		quiet := reached == before && time.Since(askedAt) >= quietWriteBackSpacing
		before = reached
		switch {
		case reached <= local.Saved():
			behindSince = time.Now()
		case quiet || time.Since(behindSince) >= busyWriteBackSpacing:
			askedAt = time.Now()
			behindSince = askedAt
			local.WantWriteBack()
		}
	})
}

// purgeBehindHistory makes deleted rows leave the store's files when they have left the journal's.
func (h *Holder) purgeBehindHistory(ctx context.Context) {
	background.Every(ctx, upkeepInterval, func() {
		local := h.current.Load()
		if local == nil {
			return
		}
		extent, err := h.config.Journal.Reader().Extent(ctx)
		if err != nil || extent.First <= local.Purged.Load()+1 {
			return
		}
		began := time.Now()
		err = h.Purge(ctx)
		if err != nil && ctx.Err() == nil {
			h.config.Logger.Warn("deleted rows could not be purged from the state's store; trying again", "error", err)
			background.Pause(ctx, quietWriteBackSpacing)
		}
		background.Pause(ctx, min(purgeRest*time.Since(began), busyWriteBackSpacing))
	})
}

// Purge returns when no file of this node's store holds anything that was deleted before the
// journal's latest snapshot. The node goes on leading or standing by. One that is behind is waited for.
func (h *Holder) Purge(ctx context.Context) error {
	for ; ctx.Err() == nil; background.Pause(ctx, loadWaitInterval) {
		local := h.current.Load()
		if local == nil {
			continue
		}
		history, err := rebuild.Kept(ctx, h.config.Journal.Reader())
		if err != nil || history.Latest() == nil {
			return err
		}
		err = h.purgeUpTo(ctx, local, history.Latest().Cursor.Sequence)
		// A state that has been closed meanwhile is followed by another.
		if err == nil || local.Err() == nil {
			return err
		}
	}
	return ctx.Err()
}

func (h *Holder) purgeUpTo(ctx context.Context, local *State, snapshot uint64) error {
	for h.config.Reached() < snapshot && local.Err() == nil && ctx.Err() == nil {
		background.Pause(ctx, catchUpInterval)
	}
	local.Tail.Forget(snapshot)
	err := local.Flush(ctx)
	if err != nil {
		return err
	}
	err = local.store.Purge(ctx)
	if err != nil {
		return err
	}
	// The first wait may have been cut short.
	if ctx.Err() == nil {
		local.Purged.Store(snapshot)
	}
	return ctx.Err()
}
