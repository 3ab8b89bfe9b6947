package simulation

import (
	"flag"
	"runtime/debug"
	"slices"
	"testing"
	"testing/synctest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 40, "how many seeds to run; with 1 and -v, its trace is shown")
)

// mustHappen keeps the simulation from passing because its faults no longer reach the broker.
var mustHappen = []string{
	"order placed", "commit undone", "lock lost", "the live state", "crash", "rival", "fenced", "clock back", "clock forward",
	"append lost", "append unanswered", "append late", "append repeated", "append lands late",
	"request lost", "request repeated", "reply lost", "reply repeated", "trim", "start from a snapshot",
}

func TestMain(m *testing.M) {
	// Each actor system allocates megabytes and little stays, so the default collects far too often.
	debug.SetGCPercent(1000)
	m.Run()
}

func run(t *testing.T, seed uint64) (w *world) {
	t.Helper()
	synctest.Test(t, func(*testing.T) { w = simulate(seed) })
	return w
}

func TestSeeds(t *testing.T) {
	const seedsToSeeAll = 40
	totals := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		w := run(t, seed)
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
		if t.Logf("%8d %s", totals[what], what); totals[what] == 0 && *seeds >= seedsToSeeAll {
			t.Errorf("no seed had %q", what)
		}
	}
}

func TestASeedGivesTheSameTraceTwice(t *testing.T) {
	for seed := *firstSeed; seed <= *firstSeed+*seeds/4; seed++ {
		first, second := run(t, seed).trace, run(t, seed).trace
		if slices.Equal(first, second) {
			continue
		}
		at := 0
		for at < min(len(first), len(second))-1 && first[at] == second[at] {
			at++
		}
		t.Errorf("seed %d: one run has %v where the other has %v", seed, first[at], second[at])
	}
}
