package actors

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
	quietWriteBackSpacing, busyWriteBackSpacing = 10 * time.Second, time.Minute
	// purgeRest is how many times as long as a purge took the next one waits.
	purgeRest = 10
)

// reached returns the sequence of the last record that the state has, or 0 while it is being loaded.
func (b *Broker) reached() uint64 {
	if t := b.term.Load(); t != nil {
		return t.writer.Cursor().Sequence
	}
	if b.node != nil {
		return b.node.standing.Load().Sequence
	}
	return 0
}

// tendStore notices a store that has failed in the background, and keeps one from lagging when too
// little changes for a write-back to fall due.
func (b *Broker) tendStore(ctx context.Context) {
	var before uint64
	var askedAt time.Time
	behindSince := time.Now()
	background.Every(ctx, upkeepInterval, func() {
		local := b.state.Load()
		if local == nil {
			return
		}
		if err := local.store.Err(); err != nil {
			local.Fail(err)
		}
		reached := b.reached()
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
func (b *Broker) purgeBehindHistory(ctx context.Context) {
	background.Every(ctx, upkeepInterval, func() {
		local := b.state.Load()
		if local == nil {
			return
		}
		extent, err := b.Journal().Extent(ctx)
		if err != nil || extent.First <= local.Purged.Load()+1 {
			return
		}
		began := time.Now()
		err = b.purgeStore(ctx)
		if err != nil && ctx.Err() == nil {
			b.config.Logger.Warn("deleted rows could not be purged from the state's store; trying again", "error", err)
			background.Pause(ctx, quietWriteBackSpacing)
		}
		background.Pause(ctx, min(purgeRest*time.Since(began), busyWriteBackSpacing))
	})
}

// purgeStore returns when no file of this node's store holds anything that was deleted before the
// journal's latest snapshot. The node goes on leading or standing by. One that is behind is waited for.
func (b *Broker) purgeStore(ctx context.Context) error {
	for ; ctx.Err() == nil; background.Pause(ctx, retryPause) {
		local := b.state.Load()
		if local == nil {
			continue
		}
		history, err := rebuild.Kept(ctx, b.Journal())
		if err != nil || history.Latest() == nil {
			return err
		}
		err = b.purgeUpTo(ctx, local, history.Latest().Cursor.Sequence)
		// A state that has been closed meanwhile is followed by another.
		if err == nil || local.Err() == nil {
			return err
		}
	}
	return ctx.Err()
}

func (b *Broker) purgeUpTo(ctx context.Context, local *localState, snapshot uint64) error {
	for b.reached() < snapshot && local.Err() == nil && ctx.Err() == nil {
		background.Pause(ctx, lookInterval)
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
