package brokers

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/courier"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

const (
	stormSteps = 300
	// Each broker has a till of its own. The service audit sends back whatever comes from broker b.
	sharedCatalog = `{"services":{"till":{},"orders":{"brokers":["a"],"max_depth":3},"pay":{"brokers":["a","b","c"]},
		"audit":{"brokers":["c"],"accept":{"brokers":["a"]}}},"topics":{"news":{"to":["orders","pay"]}}}`
)

// world is one run.
type world struct {
	*network
	random    *rand.Rand
	faultRate float64
	// mayBreak allows restores, and operators who give up a route.
	mayBreak bool
	tally    map[string]int

	lastToken int
	// facts are what each broker has told its clients, in the order of its journal.
	facts map[*site][]fact
	// forgotten has the tokens that a restore has taken from a journal.
	forgotten map[int]bool
	// cleanedUp has the dialogs of which a side has ended without telling the other.
	cleanedUp map[string]bool
	// posts and calls are those with an id.
	posts, calls []repeatable
}

// simulate runs one seed, and returns what it has met with. Tamper may be nil.
func simulate(seed uint64, tamper func(*events.Packet)) (map[string]int, error) {
	w := &world{
		network: newNetwork(), random: rand.New(rand.NewPCG(seed, 0)), tally: map[string]int{},
		facts: map[*site][]fact{}, forgotten: map[int]bool{}, cleanedUp: map[string]bool{},
	}
	w.tamper = tamper
	w.faultRate = pick(w, 0.02, 0.1, 0.3)
	w.mayBreak = seed%3 == 0
	return w.tally, attempt(func() {
		for _, name := range []string{"a", "b", "c"} {
			w.addSite(name, w.drawCache()).apply(sharedCatalog)
		}
		for range stormSteps {
			w.step(pick(w, w.sites...))
		}
		pick(w, w.sites...).check()
		w.calm()
		w.checkNewDialogs()
		w.checkTokens()
	})
}

// drawCache seldom takes a small one, which costs several times as much.
func (w *world) drawCache() int {
	if w.oneIn(8) {
		return pick(w, table.NoCache, 8<<10)
	}
	return 0
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) step(s *site) {
	switch draw := w.random.IntN(100); {
	case draw < 36:
		w.carryOne()
		w.carryOne()
	case draw < 58:
		s.flush()
	case draw < 60:
		w.call(s)
	case draw < 66:
		w.begin(s, pick(w, "orders", "pay", "pay", "audit"))
	case draw < 70:
		w.post(s)
	case draw < 73:
		w.meddle(s)
	case draw < 88:
		w.work(s, pick(w, servicesOf[s.name()]...))
	case draw < 96:
		w.now = w.now.Add(3 * courier.TickInterval)
		for range 4 {
			s.run(s.core.TickCourier)
		}
	default:
		w.disturb(s)
	}
}

func (w *world) carryOne() {
	if len(w.packets) == 0 {
		return
	}
	i := 0
	if w.random.Float64() < w.faultRate {
		i = w.random.IntN(len(w.packets))
		w.tally["packet out of order"] += min(i, 1)
	}
	next := w.packets[i]
	isFaulty := w.random.Float64() < w.faultRate
	w.packets = slices.Delete(w.packets, i, i+1)
	switch {
	case isFaulty && w.oneIn(2):
		w.tally["packet lost"]++
		return
	case isFaulty:
		w.tally["packet repeated"]++
		w.packets = append(w.packets, next)
	}
	w.watch(next)
	w.deliver(next)
}

// watch counts what only a packet tells of.
func (w *world) watch(next packet) {
	decoded, err := courier.Decode(next.data)
	w.must(err)
	if decoded.Ack.GetGap() {
		w.tally["gap"]++
	}
	if decoded.Ack.GetHeld() != "" {
		w.tally["held"]++
	}
}

func (w *world) disturb(s *site) {
	switch draw := w.random.IntN(16); {
	case draw < 3:
		w.tally["crash"]++
		w.forgetBeyond(s, len(s.journal))
		s.restart()
	case draw < 6:
		w.tally["snapshot"]++
		s.takeSnapshot()
	case draw < 9:
		s.pressure = pick(w, broker.NoPressure, broker.NoPressure, broker.NoPressure, broker.Short, broker.Exhausted)
	case draw < 13:
		w.away = pick(w, s, nil, nil)
	case !w.mayBreak:
	case draw < 15:
		w.restore(s)
	default:
		other := pick(w, w.sites...)
		_, refusal := tryAdmin[messages.Affected](s, messages.VerbSkip, `{"route":%q,"all":true}`, other.name())
		if refusal == nil {
			w.tally["route given up"]++
		}
	}
}

func (w *world) restore(s *site) {
	w.tally["restore"]++
	// The catalog stays.
	position := 1 + w.random.IntN(len(s.journal))
	w.forgetBeyond(s, position)
	for _, entry := range w.decode(s.restore(position)) {
		for _, body := range entry.Bodies {
			if token, err := strconv.Atoi(string(body)); err == nil {
				w.forgotten[token] = true
			}
		}
	}
}

func (w *world) forgetBeyond(s *site, position int) {
	w.facts[s] = slices.DeleteFunc(w.facts[s], func(f fact) bool { return f.position > uint64(position) })
}

// calm stops the faults, and runs until every dialog has ended and every route is empty.
func (w *world) calm() {
	w.away = nil
	for _, s := range w.sites {
		s.pressure = broker.NoPressure
	}
	for round := 0; ; round++ {
		for busy := true; busy; {
			w.settle()
			busy = false
			for _, s := range w.sites {
				for _, service := range servicesOf[s.name()] {
					for w.work(s, service) {
						busy = true
					}
				}
			}
		}
		left := w.leftOver()
		switch {
		case left == "":
			return
		case round == 20:
			w.failf("all dialogs end: the faults have stopped, but %s", left)
		}
		w.now = w.now.Add(lifetime / 2)
		w.tick(5)
	}
}

func (w *world) leftOver() string {
	for _, s := range w.sites {
		status := s.status()
		if status.Endpoints > 0 {
			side := s.sides()[0]
			return "broker " + s.name() + " still has dialog " + side.Dialog + " of " + side.Service
		}
		if len(status.Routes) > 0 && status.Routes[0].Depth > 0 {
			return "broker " + s.name() + " still has items for " + status.Routes[0].Broker
		}
	}
	return ""
}

// checkNewDialogs shows that every link works again, once each broker has been greeted.
func (w *world) checkNewDialogs() {
	if w.mayBreak {
		w.tick(courier.GreetingTicks)
	}
	var first []int
	for _, s := range w.sites {
		for _, group := range groups {
			token := w.newToken(0)
			first = append(first, token)
			w.commit(s, "till", "", nil,
				messages.Op{Kind: messages.OpBegin, To: "pay", ToGroup: group}, sendOp("", token))
		}
	}
	w.calm()
	consumed := w.consumed()
	for _, token := range first {
		if consumed[token] != 1 {
			w.failf("new dialogs work: message %d was consumed %d times", token, consumed[token])
		}
	}
}

const lifetime = 4 * time.Second
