package actors

import (
	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/actors/internal/storage/rebuild"
)

// newKeeper returns what takes a term's snapshots and trims its history.
func (b *Broker) newKeeper(state *rebuild.State) *keeper.Keeper {
	config := &b.config
	return keeper.New(keeper.Config{
		Journal: b.journal.Load(), History: config.History, HistoryBytes: config.HistoryBytes, MinFreeBytes: b.minFree,
		Free: b.freeDisk, Store: b.storeDisk, Now: config.Clock.Now, Logger: config.Logger,
	}, state)
}
