package keeper

import (
	"time"

	"github.com/parley/parley/messages"
)

const (
	// snapshotsPerWindow is how many snapshots a quiet broker takes in its history window, since the
	// journal can be trimmed only at one.
	snapshotsPerWindow = 7
	// recordOverheadBytes is about what a record takes on disk beyond its entries.
	recordOverheadBytes = 128
)

// journalOutweighsState tells that a snapshot would write no more than it lets a trim free. The records by which the
// state has grown since the latest snapshot do not count, since the next would only write them again.
func (k *Keeper) journalOutweighsState() bool {
	// A small history would otherwise be overrun by what lies between two snapshots.
	least := max(1, min(messages.SnapshotWeight, k.HistoryBytes/4))
	if uint64(k.weight.Load()) < least {
		return false
	}
	state := k.stateBytes.Load()
	// A snapshot amid a drain would slow it, and be far smaller a little later.
	const drainedShare = 8
	if peak := k.peakStateBytes.Load(); state > peak/drainedShare {
		state = max(state, peak)
	}
	// A snapshot is compressed, so some of a steady state counts as growth. That at most doubles the wait.
	latestSnapshot := k.latestBytes.Load()[1]
	growth := state - min(state, latestSnapshot)
	before := k.snapshotJournaled.Load()
	return k.journaled.Load()-before >= state+growth
}

// boundEarlierRecords lowers a start's estimate of the records since the latest snapshot to the journal's whole size.
// The estimate would call for a snapshot soon after each start on a large backlog. The journal is compressed, so this
// may go too low, and a snapshot then comes later.
func (k *Keeper) boundEarlierRecords(journalBytes uint64) {
	journaled := k.journaled.Load()
	k.snapshotJournaled.Store(journaled - min(journaled, journalBytes))
}

func (k *Keeper) snapshotDue(disk *diskUsage) bool {
	changed := k.weight.Load() > 0
	state := k.stateBytes.Load()
	// A full broker writes nothing that would bring on the two snapshots that a trim needs.
	if disk.isLow(state) && disk.isWorthReclaiming(state, k.extent.Bytes) && (changed || !k.lastTwoMatch()) {
		return true
	}
	// What a broker deletes leaves the disk only behind two later snapshots, so age calls for one
	// even when nothing has happened.
	if k.hasAged() && (changed || !k.atRest()) {
		return true
	}
	return k.journalOutweighsState() || k.unsaved || k.snapshotsOwed > 0 || k.lacksFallback()
}

func (k *Keeper) hasAged() bool {
	since := k.since
	if count := len(k.snapshots); count > 0 {
		since = k.snapshots[count-1].Taken
	}
	// One that was taken while the clock was ahead would not age, so a time to come counts too.
	return k.Now().Sub(since).Abs() >= max(k.History/snapshotsPerWindow, time.Minute)
}

// lacksFallback tells that a snapshot has been lost, and no other could take the place of the latest.
func (k *Keeper) lacksFallback() bool {
	count := len(k.snapshots)
	needsTwo := count >= 2 || k.extent.First > 1 && count > 0
	return needsTwo && !inSeparateFiles(k.snapshots[max(0, count-2):])
}

func (k *Keeper) lastTwoMatch() bool {
	count := len(k.snapshots)
	return count >= 2 && k.snapshots[count-1].Cursor == k.snapshots[count-2].Cursor
}

// atRest tells that the last two snapshots, which always stay, hold nothing of the records before them,
// not even the hashes in an index.
func (k *Keeper) atRest() bool {
	return k.lastTwoMatch() && !k.snapshots[len(k.snapshots)-2].HasIndex()
}
