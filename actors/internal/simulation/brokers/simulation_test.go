package brokers

import (
	"flag"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/parley/parley/messages/events"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 60, "how many seeds to run")
)

// mustHappen keeps the simulation from passing because its faults no longer reach the brokers.
var mustHappen = []string{
	"consumed", "packet lost", "packet repeated", "packet out of order", "gap", "held", "crash", "snapshot", "restore",
	"route given up", "id repeated", "call answered", "dead letter undelivered", "dead letter unread",
	"error 1", "error -8462", "error -8489", "error -8494", "error -9901",
}

func TestMain(m *testing.M) {
	// Each actor system allocates megabytes and little stays, so the default collects far too often.
	debug.SetGCPercent(1000)
	// Some garbage outlives a collection and raises the next goal, which over thousands of seeds can take all memory.
	debug.SetMemoryLimit(1 << 30)
	m.Run()
}

func TestSeeds(t *testing.T) {
	const seedsToSeeAll = 60
	totals := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		tally, err := simulate(seed, nil)
		if err != nil {
			t.Errorf("-seed %d -seeds 1: %v", seed, err)
		}
		for what, count := range tally {
			totals[what] += count
		}
	}
	for _, what := range mustHappen {
		t.Logf("%8d %s", totals[what], what)
		if totals[what] == 0 && *seeds >= seedsToSeeAll {
			t.Errorf("no seed had %q", what)
		}
	}
}

func TestASeedGivesTheSameRunTwice(t *testing.T) {
	for seed := range uint64(4) {
		var runs [2][]int
		for i := range runs {
			_, _ = simulate(seed, func(packet *events.Packet) { // TestSeeds tells of failures.
				runs[i] = append(runs[i], packet.SizeVT())
			})
		}
		if !slices.Equal(runs[0], runs[1]) {
			t.Errorf("seed %d sent other packets the second time", seed)
		}
	}
}

// plantedBugs make a courier misread its packets, but only once the network has gone wrong.
var plantedBugs = map[string]func(*events.Packet){
	"word of a gap acknowledges the item that is missing": func(packet *events.Packet) {
		if ack := packet.Ack; ack.GetGap() && ack.Through > 0 {
			ack.Through++
		}
	},
	"a sender that goes back drops the content of its first item": skipAfterGap(),
}

// skipAfterGap empties the first item of the batch that fills a gap.
func skipAfterGap() func(*events.Packet) {
	var gap *events.RouteAck
	return func(packet *events.Packet) {
		if packet.Ack.GetGap() {
			gap = packet.Ack
		}
		batch := packet.Batch
		if gap == nil || len(batch.GetItems()) == 0 {
			return
		}
		if batch.Service == gap.Service && batch.Items[0].Number == gap.Through+1 {
			batch.Items[0] = &events.RouteItem{Number: gap.Through + 1, Origin: batch.Items[0].Origin}
			gap = nil
		}
	}
}

func TestAPlantedBugIsFound(t *testing.T) {
	for name, bug := range plantedBugs {
		var found error
		for seed := uint64(1); seed <= 60 && found == nil; seed++ {
			_, found = simulate(seed, bug)
		}
		if found == nil {
			t.Errorf("no seed found that %s", name)
		}
		t.Logf("%s: %v", name, found)
	}
}
