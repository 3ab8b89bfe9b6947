package keeper

import (
	"math/rand/v2"
	"testing"

	"github.com/parley/parley/actors/internal/core/broker"
)

// modelDisk is a broker's disk, on which the keeper's rules are followed a step at a time.
type modelDisk struct {
	size, state uint64
	// snapshots are the latest two, between the records between them, and since those that follow.
	snapshots      [2]uint64
	between, since uint64
	// store lags behind a state that shrinks.
	store uint64
}

func (d *modelDisk) used() uint64 {
	return d.snapshots[0] + d.snapshots[1] + d.between + d.since + d.store
}

func (d *modelDisk) room() *diskUsage {
	free := Disk{Free: d.size - d.used(), MinFree: d.size / 10, Known: true}
	return &diskUsage{journal: free, storeBytes: d.store, latest: d.snapshots}
}

func (d *modelDisk) pressure() broker.Pressure { return d.room().pressure(d.state, 0) }

// tend takes the snapshots that a low disk calls for.
func (d *modelDisk) tend(t *testing.T) {
	t.Helper()
	for taken := 0; d.room().isLow(d.state) && d.room().isWorthReclaiming(d.state, d.between+d.since); taken++ {
		if taken == 2 || d.used()+d.state > d.size || !d.room().fitsSnapshot(d.state, d.between+d.since) {
			t.Fatalf("snapshot %d in a row, on %+v", taken+1, *d)
		}
		d.snapshots = [2]uint64{d.snapshots[1], d.state}
		d.between = d.since
		d.since = 0
	}
}

func TestWhateverIsTakenInCanBeDrained(t *testing.T) {
	const step = 1 << 16
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := &modelDisk{size: (64 + random.Uint64N(1000)) << 20}
		// Tiny messages take more to consume, in records, than they free.
		posting := step + random.Uint64N(step)
		consuming := random.Uint64N(4 * step)
		for range 2 {
			var sourcesWaitAt uint64
			for ; d.pressure() < broker.Short; d.tend(t) {
				if d.pressure() == broker.NoPressure {
					sourcesWaitAt = d.state
				}
				d.state += step
				d.since += posting
				d.store = max(d.store, d.state*5/4)
			}
			if d.state < d.size/7 || sourcesWaitAt > d.state*9/10 {
				t.Fatalf("seed %d: sources wait at %d, and the broker is full at %+v", seed, sourcesWaitAt, *d)
			}
			for ; d.state > 0; d.tend(t) {
				d.state -= step
				d.since += consuming
				if d.used() > d.size-d.size/20 {
					t.Fatalf("seed %d: a drain has filled %+v", seed, *d)
				}
			}
			if d.pressure() != broker.NoPressure {
				t.Fatalf("seed %d: drained, and not recovered: %+v", seed, *d)
			}
		}
	}
}

func TestAStoreOnAnotherDiskThanTheJournalHasItsOwnLimit(t *testing.T) {
	const state = 100 << 20
	for free, want := range map[uint64]broker.Pressure{200 << 20: broker.NoPressure, 158 << 20: broker.Short} {
		r := diskUsage{store: Disk{Free: free, MinFree: 10 << 20, Known: true}}
		if got := r.pressure(state, 0); got != want {
			t.Errorf("with %d bytes free, the pressure is %d; want %d", free, got, want)
		}
	}
}
