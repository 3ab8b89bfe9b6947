package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

// The model has no indexes: it keeps flat lists of values, and searches and sorts them.

// moment is the time since the start; 0 means never.
type moment = time.Duration

func timeOf(at moment) time.Time {
	if at == 0 {
		return time.Time{}
	}
	return start.Add(at)
}

// place is a group, or a key, of one service.
type place struct{ service, name string }

// lane is an endpoint, or a group's named timer.
type lane struct {
	group              place
	handle, timer      string
	dialog, priority   int
	peer, peerGroup    string
	oneWay             bool
	peerEnded, failed  bool
	sent               int64
	expiresAt, timerAt moment
	// goneAt is when it goes by itself.
	goneAt moment
	// dialogTrace is that of its dialog's first message.
	dialogTrace, timerTrace string
}

func (l lane) key() string {
	if l.handle != "" {
		return l.handle
	}
	return fmt.Sprint(l.group, l.timer)
}

func (l lane) isInitiator() bool { return strings.HasPrefix(l.handle, "~i") }

func (l lane) peerHandle() string {
	if l.isInitiator() {
		return fmt.Sprint("~t", l.dialog)
	}
	return fmt.Sprint("~i", l.dialog)
}

// message is known by its kind: its type and, if a service sent it, a number of its own.
type message struct {
	lane, kind string
	arrival    int
	seq, code  int64
	delayedTo  moment
	// firstDialog is set once it has been redriven as a post.
	firstDialog int
	// merchant and scheduled are headers. Its body is its type, unless it has been mended.
	merchant, scheduled, mended string
	bestEffort                  bool
	trace                       string

	attempts, forgiven, failedAs int
	retryAt                      moment
	parked                       bool
	reason                       string
}

func (m message) fromService() bool { return !strings.HasPrefix(m.kind, "parley/") }

type letter struct {
	message
	group place
	from  string
	cause messages.DeadCause
	// dialog is that of the lane which it was for.
	dialog int
}

type counter struct {
	count     int
	expiresAt moment
}

type world struct {
	now            moment
	dialogs, ticks int

	lanes    map[string]lane
	messages []message
	dead     []letter
	states   map[place]state
	keys     map[place]counter
	// paused has, for each queue that is, the arrival of the message that paused it.
	paused map[string]int
	// version is that of a state which the commit at hand sets.
	version   uint64
	declared  map[string]messages.Service
	schedules map[string]*schedule
	receipts  map[place]receipt
	activity  map[place]activity
	// owed are the accepted messages that have not been consumed, discarded or deleted.
	owed map[string]bool

	// These do not survive a restart.
	transactions []*transaction
	notBefore    map[place]moment
	readySince   map[place]int
	handouts     []handout
	// waitingOut has the services whose rates have yet to be waited out since the restart.
	waitingOut  map[string]bool
	restartedAt moment
}

func newWorld() *world {
	return &world{
		lanes: map[string]lane{}, states: map[place]state{}, keys: map[place]counter{}, paused: map[string]int{},
		owed: map[string]bool{}, notBefore: map[place]moment{}, readySince: map[place]int{},
		declared: map[string]messages.Service{}, schedules: map[string]*schedule{}, receipts: map[place]receipt{},
		activity: map[place]activity{},
	}
}

// clone copies what a commit can change before it is refused.
func (w *world) clone() world {
	c := *w
	c.lanes = maps.Clone(w.lanes)
	c.states = maps.Clone(w.states)
	c.keys = maps.Clone(w.keys)
	c.owed = maps.Clone(w.owed)
	c.messages, c.dead = slices.Clone(w.messages), slices.Clone(w.dead)
	return c
}

func (w *world) tick() int { w.ticks++; return w.ticks }

func (w *world) edit(key string, change func(*lane)) {
	l := w.lanes[key]
	change(&l)
	w.lanes[key] = l
}

func (w *world) add(m message) {
	m.arrival = w.tick()
	w.messages = append(w.messages, m)
}

func (w *world) find(arrival int) *message {
	return &w.messages[slices.IndexFunc(w.messages, func(m message) bool { return m.arrival == arrival })]
}

func (w *world) take(picks func(message) bool) []message {
	taken := filter(w.messages, picks)
	w.messages = slices.DeleteFunc(w.messages, picks)
	return taken
}

func (w *world) takeOne(arrival int) message {
	return w.take(func(m message) bool { return m.arrival == arrival })[0]
}

// accept begins a message's story. Copies share a type, so each is owed under a number of its own.
func (w *world) accept(m message) message {
	m.kind = fmt.Sprint(m.wireType(), " ", w.tick())
	w.owed[m.kind] = true
	return m
}

// discharge ends a message's story, which may happen only once.
func (w *world) discharge(m message) {
	if m.fromService() && !w.owed[m.kind] {
		panic(m.kind + " has been dealt with twice")
	}
	delete(w.owed, m.kind)
}

// bury makes a dead letter of a message or, without a cause, discards it.
func (w *world) bury(m message, at lane, cause messages.DeadCause) {
	if cause == "" || !m.fromService() || m.bestEffort && cause == messages.DeadUnread {
		w.discharge(m)
		return
	}
	w.dead = append(w.dead, letter{m, at.group, at.peer, cause, at.dialog})
	slices.SortFunc(w.dead, func(a, b letter) int { return a.arrival - b.arrival })
}

func (w *world) lanesOf(service string) []lane {
	lanes := filter(slices.Collect(maps.Values(w.lanes)), func(l lane) bool { return l.group.service == service })
	slices.SortFunc(lanes, func(a, b lane) int {
		return cmp.Or(cmp.Compare(a.group.name, b.group.name), a.dialog-b.dialog, cmp.Compare(a.key(), b.key()))
	})
	return lanes
}

func (w *world) hasLane(g place) bool {
	for _, l := range w.lanes {
		if l.group == g {
			return true
		}
	}
	return false
}

func (w *world) groupsOf(service string) []place {
	groups := slices.Collect(maps.Keys(w.states))
	for _, l := range w.lanes {
		groups = append(groups, l.group)
	}
	for _, t := range w.transactions {
		groups = append(groups, t.groups...)
	}
	groups = filter(groups, func(g place) bool { return g.service == service })
	slices.SortFunc(groups, func(a, b place) int { return cmp.Compare(a.name, b.name) })
	return slices.Compact(groups)
}

// tidy forgets what holds nothing, and lines up the groups that have become ready.
func (w *world) tidy() {
	maps.DeleteFunc(w.lanes, func(key string, l lane) bool {
		inLane := func(m message) bool { return m.lane == key }
		return l.timer != "" && l.timerAt == 0 && !slices.ContainsFunc(w.messages, inLane)
	})
	maps.DeleteFunc(w.states, func(g place, _ state) bool { return g.name[0] == '~' && !w.hasLane(g) })
	maps.DeleteFunc(w.keys, func(_ place, c counter) bool { return c.expiresAt <= w.now })
	maps.DeleteFunc(w.receipts, func(_ place, r receipt) bool { return r.expiresAt <= w.now })
	w.noteActivity()
	w.endWaitingOut()
	maps.DeleteFunc(w.notBefore, func(g place, _ moment) bool { return !slices.Contains(w.groupsOf(g.service), g) })
	maps.DeleteFunc(w.readySince, func(g place, _ int) bool { return w.status(g) != messages.GroupReady })
	now := w.tick()
	for _, service := range services {
		for _, g := range w.ready(service) {
			w.readySince[g] = cmp.Or(w.readySince[g], now)
		}
	}
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
