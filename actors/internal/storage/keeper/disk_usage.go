package keeper

import (
	"github.com/parley/parley/actors/internal/core/broker"
)

// Disk is the free space of one disk.
type Disk struct {
	Free, MinFree uint64
	Known         bool
}

// diskUsage is one measurement of the disk. With the size of the state, it decides how much new work the broker may
// accept, so that all that it has accepted can still be drained.
//
// Two snapshots must stay, and a third must fit before the older can go. So the reserve is three snapshots of the
// present state, less what the latest two take already, plus space for the store to grow. A snapshot then never uses
// up spare space, and frees the records before it.
//
// Sizes are floats, since MinFree may be as large as its type.
type diskUsage struct {
	journal Disk
	// store is known only if the journal is elsewhere.
	store      Disk
	storeBytes uint64
	// latest are the sizes of the two snapshots that must stay.
	latest [2]uint64
	// written is how much of the next snapshot there was, and journaled the keeper's count of records' bytes.
	written, journaled uint64
}

// snapshotBytes leaves room for the indexes, and counts on no compression.
func snapshotBytes(state float64) float64 { return state * 9 / 8 }

func (d *diskUsage) snapshotReserve(state float64) float64 {
	next := snapshotBytes(state)
	return max(0, next-float64(d.written)) + max(0, next-float64(d.latest[0])) + max(0, next-float64(d.latest[1]))
}

// storeReserve is for rows that have yet to be written, for their indexes, and for compactions.
func (d *diskUsage) storeReserve(state float64) float64 {
	return max(state*3/2-float64(d.storeBytes), state/4)
}

// drainReserve is for the records that workers write while snapshots make room.
func drainReserve(state float64) float64 { return state / 2 }

// reserve is what is kept on the journal's disk, beyond its MinFree.
func (d *diskUsage) reserve(state float64) float64 {
	reserve := d.snapshotReserve(state) + drainReserve(state)
	if !d.store.Known {
		reserve += d.storeReserve(state)
	}
	return reserve
}

// spare is what new work may still take of the journal's disk, given the keeper's present count of
// records' bytes.
func (d *diskUsage) spare(state float64, journaled uint64) float64 {
	return float64(d.journal.Free) - float64(journaled-d.journaled) - d.reserve(state) - float64(d.journal.MinFree)
}

// headroom is what sources leave to the other services.
func headroom(minFree uint64, state float64) float64 { return float64(minFree)/2 + state }

// pressure runs before each request.
func (d *diskUsage) pressure(stateBytes, journaled uint64) broker.Pressure {
	state := float64(stateBytes)
	pressure := broker.NoPressure
	if d.journal.Known {
		pressure = pressureAt(d.spare(state, journaled), d.journal.MinFree, state)
	}
	if d.store.Known {
		spare := float64(d.store.Free) - d.storeReserve(state) - float64(d.store.MinFree)
		pressure = max(pressure, pressureAt(spare, d.store.MinFree, 0))
	}
	return pressure
}

func pressureAt(spare float64, minFree uint64, state float64) broker.Pressure {
	switch {
	case spare >= headroom(minFree, state):
		return broker.NoPressure
	case spare >= 0:
		return broker.Tight
	case spare >= -(float64(minFree)+drainReserve(state))/2:
		return broker.Short
	}
	return broker.Exhausted
}

// isLow tells that history must be given up to free space. That happens before sources have to wait.
func (d *diskUsage) isLow(stateBytes uint64) bool {
	state := float64(stateBytes)
	minFree := d.journal.MinFree
	return d.journal.Known && d.spare(state, d.journaled) < headroom(minFree, state)+float64(minFree)/2
}

// isWorthReclaiming tells whether two more snapshots would free enough space, by replacing records and the snapshots
// of a larger state. The fuller the disk, the less is enough.
func (d *diskUsage) isWorthReclaiming(stateBytes, recordBytes uint64) bool {
	state := float64(stateBytes)
	gain := float64(recordBytes)
	for _, bytes := range d.latest {
		// The size of a snapshot is only estimated, and an error there must not call for one after another.
		gain += max(0, float64(bytes)-snapshotBytes(state)*5/4)
	}
	enough := state / 2
	if d.spare(state, d.journaled) < 0 {
		enough = state / 8
	}
	return gain > max(enough, float64(d.minFreeForJournal()))
}

// minFreeForJournal is the free disk that no snapshot takes, since the journal halts without any.
func (d *diskUsage) minFreeForJournal() uint64 {
	const most = 16 << 20
	return min(d.journal.MinFree/8, most)
}

// isOutdated tells that the journal has grown much since the measurement. That can fill a small disk in a moment.
func (d *diskUsage) isOutdated(journaled uint64) bool {
	const least = 1 << 20
	return d.journal.Known && journaled-d.journaled > max(least, d.minFreeForJournal())
}

// fitsSnapshot fails only if something else has taken the reserve.
func (d *diskUsage) fitsSnapshot(stateBytes, recordBytes uint64) bool {
	// The latest snapshot and the records hold the state too, and are compressed.
	bytes := snapshotBytes(float64(min(stateBytes, d.latest[1]+recordBytes)))
	return !d.journal.Known || float64(d.journal.Free) > bytes+2*float64(d.minFreeForJournal())
}
