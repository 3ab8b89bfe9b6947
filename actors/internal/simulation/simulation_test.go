package simulation

import (
	"flag"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/parley/parley/actors/internal/core/table"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 40, "how many seeds to run; with 1 and -v, its trace is shown")
)

// mustHappen keeps the simulation from passing because its faults no longer reach the broker.
var mustHappen = []string{
	"order placed", "commit undone", "lock lost", "the live state",
	"crash", "rival", "fenced", "clock back", "clock forward",
	"append lost", "append unanswered", "append late", "append repeated", "append lands late",
	"request lost", "request repeated", "reply lost", "reply repeated", "trim", "start from a snapshot",
	"start from a store", "store kept", "store lost", "store put back older", "store of another process",
	"store of another journal", "store failed", "write-back", "write-back fails", "write-back crashes", "crowd's turn",
	"concurrency reached", "rate reached", "rate waited out", "tick", "missed tick", "group found by an index",
	"state expired", "CLOSING_REMOVED", "CLOSING_OUTLIVED",
}

func TestMain(m *testing.M) {
	// Each actor system allocates megabytes and little stays, so the default collects far too often.
	debug.SetGCPercent(1000)
	// Some garbage outlives a collection and raises the next goal, which over thousands of seeds can take all memory.
	debug.SetMemoryLimit(1 << 30)
	m.Run()
}

// cacheSizes hold nothing, a few rows, and everything.
var cacheSizes = []int{table.NoCache, 8 << 10, 1 << 30}

// foreign is set by the first run.
var foreign *table.Memory

func run(t *testing.T, seed uint64, setting setting) (w *world) {
	t.Helper()
	if foreign == nil {
		synctest.Test(t, func(*testing.T) { foreign = simulate(0, steady(table.NoCache)).left })
	}
	setting.foreign = foreign
	synctest.Test(t, func(*testing.T) { w = simulate(seed, setting) })
	return w
}

func steady(cacheBytes int) setting { return setting{cacheBytes: cacheBytes, steadyStores: true} }

func faulty(seed uint64) setting {
	return setting{cacheBytes: cacheSizes[seed%uint64(len(cacheSizes))]}
}

func TestSeeds(t *testing.T) {
	const seedsToSeeAll = 40
	totals := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := run(t, seed, faulty(seed))
		if *seeds == 1 {
			for _, e := range w.trace {
				t.Log(e.step, e.what, e.numbers)
			}
		}
		if w.failure != nil {
			t.Errorf("-seed %d -seeds 1: %v", seed, w.failure)
		}
		for _, what := range mustHappen {
			totals[what] += w.tally[what]
		}
	}
	for _, what := range mustHappen {
		t.Logf("%8d %s", totals[what], what)
		if totals[what] == 0 && *seeds >= seedsToSeeAll {
			t.Errorf("no seed had %q", what)
		}
	}
}

func TestASeedGivesTheSameTraceTwice(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/8; seed++ {
		compareTraces(t, seed, run(t, seed, faulty(seed)), run(t, seed, faulty(seed)))
	}
}

// In this seed a few bytes of the cache decide whether a write-back is due, just after the invariants are checked.
func TestCheckingInvariantsLeavesTheCacheTheSameEachTime(t *testing.T) {
	const seed, repeats = 91, 5
	first := run(t, seed, faulty(seed))
	for range repeats {
		compareTraces(t, seed, first, run(t, seed, faulty(seed)))
	}
}

func TestTheCacheLeavesNoMarkOnTheTrace(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/8; seed++ {
		var before *world
		for _, size := range cacheSizes {
			w := run(t, seed, steady(size))
			if w.failure != nil {
				t.Errorf("seed %d with a cache of %d: %v", seed, size, w.failure)
			} else if before != nil {
				compareTraces(t, seed, before, w)
			}
			before = w
		}
	}
}

func compareTraces(t *testing.T, seed uint64, first, second *world) {
	t.Helper()
	if slices.Equal(first.trace, second.trace) {
		return
	}
	at := 0
	for at < min(len(first.trace), len(second.trace))-1 && first.trace[at] == second.trace[at] {
		at++
	}
	t.Log("the traces agree up to", first.trace[max(0, at-20):at])
	t.Errorf("seed %d: a run with a cache of %d has\n%v\nwhere one with a cache of %d has\n%v",
		seed, first.cacheBytes, first.trace[at], second.cacheBytes, second.trace[at])
}
