package simulation

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

const (
	stormSteps = 200
	// calmSteps is far more than it takes to finish all work once the faults have stopped.
	calmSteps = 20_000
	// maxSkew keeps a repeated request within the time for which its id is remembered.
	maxSkew = messages.IDWindow / 5
)

var errSilence = errors.New("no answer came")

// setting is what a run depends on besides its seed.
type setting struct {
	cacheBytes int
	// steadyStores never fail, and take none of the scheduler's steps. Nor does the loading of a state,
	// whose reads depend on its store. The cache must then leave no mark on the trace.
	steadyStores bool
	// foreign is the store of another run, or nil.
	foreign *table.Memory
}

// company is who uses the broker beside the shop.
type company int

const (
	alone company = iota
	withCrowd
	withBilling
)

// world is the scheduler, and all that it runs.
type world struct {
	setting
	random *rand.Rand
	step   int
	// faultRate is the share of calls and messages that go wrong. It is 0 in a calm.
	faultRate float64
	// era is the skew around which those of the processes lie.
	era time.Duration

	disk      disk
	processes []*process
	// leaders are all that have ever led.
	leaders []*process
	// waiting are calls that have yet to reach the disk, and late those whose caller has given up.
	waiting, late []*call
	applyCatalog  broker.Admin
	network
	shop
	crowd
	billing
	company company
	stores
	witness

	trace       []event
	tally       map[string]int
	failedStart error
	failure     error
}

type event struct {
	step    int
	what    string
	numbers [2]int
}

func (w *world) note(what string, numbers ...int) {
	e := event{step: w.step, what: what}
	copy(e.numbers[:], numbers)
	w.trace = append(w.trace, e)
	w.tally[what]++
}

func (w *world) failf(format string, args ...any) {
	w.failure = cmp.Or(w.failure, fmt.Errorf("step %d: %s", w.step, fmt.Sprintf(format, args...)))
}

// simulate runs one seed. It must be called in a synctest bubble.
func simulate(seed uint64, setting setting) *world {
	w := &world{setting: setting, random: rand.New(rand.NewPCG(seed, 0)), tally: map[string]int{}}
	w.storeRandom = rand.New(rand.NewPCG(seed, 1))
	w.disk = disk{snapshots: map[string]map[int][]byte{}, maxBytes: 4 << 10}
	w.company = pick(w, alone, withCrowd, withCrowd, withBilling)
	if w.company != alone {
		w.disk.maxBytes = 1 << 20
	}
	w.openShop()
	w.storm()
	w.calm()
	// No change is in doubt now, so the clock may leap past every lock, key and id.
	w.era = pick(w, -time.Hour, time.Hour)
	w.packets = nil
	if w.company == withCrowd {
		// A side goes by itself only after a week.
		w.era = pick(w, w.era, time.Duration(messages.Linger)+time.Hour)
	}
	for _, p := range w.processes {
		p.skew.Store(int64(w.era))
	}
	w.storm()
	w.calm()
	w.restart()
	w.crashAll()
	if w.failure == nil {
		w.checkOrders(w.checkClaims())
	}
	// A writer that is pausing between attempts has yet to learn of its crash.
	time.Sleep(time.Second)
	return w
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func take[T any](items *[]T, i int) T {
	item := (*items)[i]
	*items = slices.Delete(*items, i, i+1)
	return item
}

func (w *world) upTo(most time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(most)))
}

func (w *world) drawSkew() time.Duration { return w.era + w.upTo(2*maxSkew) - maxSkew }

func (w *world) storm() {
	w.faultRate = pick(w, 0.02, 0.05, 0.15)
	w.resumeCustomers()
	for end := w.step + stormSteps; w.step < end && w.failure == nil; {
		w.settle()
		p := pick(w, w.processes...)
		switch draw := w.random.IntN(24); {
		case draw < 2:
			w.disturb(p)
		case draw < 4 && w.company == withCrowd && p.engine != nil:
			w.stirCrowd(p)
		case draw < 4 && w.company == withBilling && p.engine != nil:
			w.stirBilling(p)
		case !w.advance():
			time.Sleep(w.upTo(time.Second))
		}
	}
	w.faultRate = 0
	for _, p := range w.processes {
		p.store.Load().disarm()
	}
}

func (w *world) calm() {
	w.calmUntil("a message or a lock is lost", w.served)
}

// restart shows that what the faults have left on the disk is enough to start from.
func (w *world) restart() {
	for _, c := range w.late {
		c.effect()
	}
	w.crashAll()
	w.calmUntil("the store cannot be opened", func() bool { return w.processes[0].engine != nil })
}

func (w *world) calmUntil(otherwise string, done func() bool) {
	for end := w.step + calmSteps; w.failure == nil; {
		w.settle()
		switch {
		case w.step > end:
			w.failf("the faults have stopped, but the work does not end: %s (last failed start: %v)",
				otherwise, w.failedStart)
		case w.advance():
		case done():
			return
		default:
			time.Sleep(resendAfter / 3)
		}
	}
}

// settle lets every goroutine run until it needs the scheduler, and collects what they have left,
// in an order that does not depend on which came first.
func (w *world) settle() {
	w.step++
	synctest.Wait()
	for _, p := range slices.Clone(w.processes) {
		for len(p.reports) > 0 {
			take(&p.reports, 0)()
			synctest.Wait()
		}
		for _, message := range collect(p, &p.sent) {
			w.carryReply(p, message)
		}
		if p.alive.Err() == nil {
			calls := collect(p, &p.calls)
			slices.SortStableFunc(calls, func(a, b *call) int { return cmp.Compare(a.what, b.what) })
			w.waiting = append(w.waiting, calls...)
			if p.engine != nil {
				p.checkHalt()
			}
		}
	}
	if len(w.processes) == 0 {
		w.start()
		w.settle()
	}
	w.resend()
}

// advance lets one call or message arrive, if any is on its way.
func (w *world) advance() bool {
	var ready []int
	for i, c := range w.waiting {
		if c.from.stalledUntil <= w.step {
			ready = append(ready, i)
		}
	}
	if len(ready)+len(w.packets) == 0 {
		return false
	}
	if i := w.random.IntN(len(ready) + len(w.packets)); i < len(ready) {
		w.serve(take(&w.waiting, ready[i]))
	} else {
		w.deliver(take(&w.packets, i-len(ready)))
	}
	return true
}

func (w *world) faulty() bool { return w.random.Float64() < w.faultRate }

func (w *world) serve(c *call) {
	fate := ""
	got := answer{err: errSilence}
	if c.reachesJournal() && w.faulty() {
		fate = pick(w, " lost", " unanswered", " late", " repeated")
	}
	switch fate {
	case "":
		got = c.effect()
	case " unanswered":
		c.effect()
	case " late":
		w.late = append(w.late, c)
	case " repeated":
		got = c.effect()
		w.late = append(w.late, c)
	}
	w.note(c.what+fate, c.from.id, len(w.disk.records))
	c.answer <- got
}

func (w *world) disturb(p *process) {
	switch draw := w.random.IntN(26); {
	case draw < 1:
		p.crash("crash")
	case draw < 2 && len(w.processes) < 3:
		w.note("rival", p.id)
		p.stalledUntil = w.step + w.random.IntN(60)
		w.start()
	case draw < 5:
		skew := w.drawSkew()
		if before := p.skew.Swap(int64(skew)); int64(skew) < before {
			w.note("clock back", p.id)
		} else {
			w.note("clock forward", p.id)
		}
	case draw < 8:
		time.Sleep(w.upTo(pick(w, time.Second, time.Second, time.Second, 20*time.Second)))
	case draw < 14 && len(w.late) > 0:
		c := take(&w.late, w.random.IntN(len(w.late)))
		if c.effect().err == nil {
			w.note(c.what+" lands late", c.from.id)
		}
	case draw >= 24 && !w.steadyStores:
		p.store.Load().arm()
	case p.engine == nil:
	case draw < 22:
		p.keep()
	default:
		p.audit()
	}
}

// crash ends a process. What it had sent to the disk may still land.
func (p *process) crash(why string) {
	p.note(why, p.id)
	p.kill()
	p.left = p.store.Load().Copy()
	if p.engine != nil {
		go p.engine.Stop() //nolint:errcheck // Its storage is gone, so it is sure to fail.
	}
	p.processes = slices.DeleteFunc(p.processes, func(other *process) bool { return other == p })
	p.waiting = slices.DeleteFunc(p.waiting, func(c *call) bool {
		if c.from == p && c.reachesJournal() {
			p.late = append(p.late, c)
		}
		return c.from == p
	})
}

func (w *world) crashAll() {
	for len(w.processes) > 0 {
		w.processes[0].crash("stop")
	}
}
