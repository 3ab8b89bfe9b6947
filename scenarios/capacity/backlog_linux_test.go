package capacity

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

var (
	items   = flag.Int("items", 2_000_000, "how many items each shape holds; a multiple of 10,000")
	phases  = flag.String("phases", "", "the phases to run besides fill, with commas between; by default all")
	limit   = flag.Duration("limit", forever, "when a drain or a rebuild is cut short")
	perTurn = flag.Int("per-turn", 1, "how many messages a turn takes from one of many groups")
)

const (
	// smallItems is the backlog with whose rates those of the large one are compared.
	smallItems = 10_000
	// sampleSpan is how long a rate is measured that needs no whole pass.
	sampleSpan = 3 * time.Second
)

type phase struct {
	name string
	run  func(*backlog)
}

// The kill comes straight after the fill, when most is unwritten, and leaves the cache cold.
var allPhases = []phase{
	{"small", (*backlog).small},
	{"fill", (*backlog).fill},
	{"restart", (*backlog).restart},
	{"cold", (*backlog).cold},
	{"history", (*backlog).history},
	{"snapshot", (*backlog).snapshot},
	{"rebuild", (*backlog).rebuild},
	{"drain", (*backlog).drain},
}

func chosenPhases(b *testing.B) []phase {
	if *phases == "" {
		return allPhases
	}
	names := strings.Split(*phases+",fill", ",")
	for _, name := range names {
		if !slices.ContainsFunc(allPhases, func(p phase) bool { return p.name == name }) {
			b.Fatalf("-phases: %q is not a phase", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(allPhases), func(p phase) bool { return !slices.Contains(names, p.name) })
}

// backlog is one shape of state on one broker.
type backlog struct {
	*site
	shape shape
	load  *load
	// removed counts the items that have been drained.
	removed int
	// The small backlog's rates are 0 unless they have been measured.
	smallFillRate, smallDrainRate float64
}

func BenchmarkBacklog(b *testing.B) {
	chosen := chosenPhases(b)
	for _, shape := range shapes {
		b.Run(shape.name, func(b *testing.B) {
			for b.Loop() {
				l := &backlog{site: newSite(b), shape: shape}
				for _, phase := range chosen {
					phase.run(l)
				}
				l.summarize()
			}
		})
	}
}

// small fills and drains a small backlog again and again.
func (l *backlog) small() {
	if l.shape.drain == nil {
		return
	}
	l.serving("small", func() string {
		var filling, draining time.Duration
		count := 0
		for began := time.Now(); time.Since(began) < sampleSpan; count += smallItems {
			l.load = l.newLoad(smallItems)
			filling += l.timeFill()
			_, took := l.timeDrain(patience)
			draining += took
			l.checkHeld()
		}
		l.smallFillRate = rate(count, filling)
		l.smallDrainRate = rate(count, draining)
		return fmt.Sprintf("fill %.0f/s, drain %.0f/s", l.smallFillRate, l.smallDrainRate)
	})
}

func (l *backlog) fill() {
	l.serving("fill", func() string {
		l.load = l.newLoad(*items)
		before := l.writtenBytes()
		took := l.timeFill()
		written := float64(l.writtenBytes()-before) / float64(*items*bodyBytes)
		return fmt.Sprintf("%s, %.1f bytes written a byte", compare(rate(*items, took), l.smallFillRate), written)
	})
	l.checkHeld()
}

func (l *backlog) drain() {
	if l.shape.drain == nil {
		return
	}
	l.serving("drain", func() string {
		count, took := l.timeDrain(*limit)
		return fmt.Sprintf("%s, %d of %d", compare(rate(count, took), l.smallDrainRate), count, *items)
	})
	l.checkHeld()
}

// cold visits groups, keys or ids in a scattered order, each once at most.
func (l *backlog) cold() {
	if l.shape.visit == nil {
		return
	}
	l.serving("cold", func() string {
		began := time.Now()
		count, err := l.shape.visit(l.load, began.Add(sampleSpan))
		l.must(err)
		return fmt.Sprintf("%.0f/s", rate(count, time.Since(began)))
	})
	l.checkHeld()
}

func (l *backlog) timeFill() time.Duration {
	l.removed = 0
	began := time.Now()
	l.load.addAll(l.shape.add)
	return time.Since(began)
}

func (l *backlog) timeDrain(limit time.Duration) (count int, took time.Duration) {
	if l.shape.waits {
		time.Sleep(time.Until(l.load.due))
	}
	began := time.Now()
	count, err := l.shape.drain(l.load, began.Add(limit))
	l.must(err)
	l.removed = count
	return count, time.Since(began)
}

// checkHeld fails unless the broker holds all that was added and not drained.
func (l *backlog) checkHeld() {
	l.b.Helper()
	want := l.load.items - l.removed
	l.await(fmt.Sprintf("it holds %d items", want), func(status *messages.Status) bool {
		return l.shape.holds(status, want)
	})
}

func rate(count int, took time.Duration) float64 { return float64(count) / took.Seconds() }

func compare(rate, smallRate float64) string {
	if smallRate == 0 {
		return fmt.Sprintf("%.0f/s", rate)
	}
	return fmt.Sprintf("%.0f/s (%.0f%% of small)", rate, 100*rate/smallRate)
}
