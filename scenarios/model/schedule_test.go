package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

// There is one schedule of each kind, since two cron lines would tie, and the protocol leaves ties open.
const byCron, byInterval = "cron", "interval"

type schedule struct {
	messages.Schedule
	name string
	// Its ticks are at origin, plus any number of periods.
	origin, period moment
	next, last     moment
	paused         bool
}

func (s *schedule) tickAfter(now moment) moment {
	return now + s.period - (now-s.origin)%s.period
}

func (w *world) running() []*schedule {
	running := filter(slices.Collect(maps.Values(w.schedules)), func(s *schedule) bool { return !s.paused })
	slices.SortFunc(running, func(a, b *schedule) int { return cmp.Compare(a.next, b.next) })
	return running
}

// nextTick returns the first tick, or limit if none comes before it.
func (w *world) nextTick(limit moment) moment {
	if s := first(w.running()); s != nil {
		return min(limit, s.next)
	}
	return limit
}

// fireDue fires the ticks up to now. The clock stops at each, so one before now fell while no broker ran.
func (w *world) fireDue() {
	for w.nextTick(w.now+1) <= w.now {
		s := w.running()[0]
		switch missed := s.next < w.now; {
		case missed && s.Missed == messages.MissedNone:
			s.next = s.tickAfter(w.now - 1)
			continue
		case missed && s.Missed == messages.MissedOne:
			s.next = s.tickAfter(w.now-1) - s.period
		}
		w.fire(s, s.next)
		s.last = s.next
		s.next += s.period
	}
}

func (w *world) fire(s *schedule, at moment) {
	m := message{kind: s.Type, merchant: s.Headers[merchantHeader], scheduled: timeOf(at).Format(time.RFC3339Nano)}
	w.postToAll(messages.FromSchedule, place{s.To, s.Group}, m)
}

func (g *game) changeSchedule() {
	name := pick(g, byInterval, byCron)
	s := g.schedules[name]
	if s == nil {
		g.declareSchedule(name)
		return
	}
	switch pick(g, "resume", "fire", "pause", "change", "resume", "drop") {
	case "resume":
		g.setPaused(s, false)
	case "pause":
		g.setPaused(s, true)
	case "fire":
		at := pick(g, g.now, time.Hour)
		request := messages.ScheduleFire{Name: name}
		if at != g.now {
			request.At = new(timeOf(at))
		}
		g.command(messages.VerbScheduleFire, request, 1, "")
		g.fire(s, at)
	case "change":
		g.declareSchedule(name)
	case "drop":
		g.dropSchedule(name)
	}
}

// declareSchedule keeps the ticks of a schedule whose times stay as they are, and any pause.
func (g *game) declareSchedule(name string) {
	s := g.schedules[name]
	if s == nil {
		s = &schedule{name: name}
		g.schedules[name] = s
	}
	switch {
	case name == byCron:
		s.Cron = "* * * * *"
		s.period = time.Minute
	case s.Every == 0 || g.oneIn(2):
		// The nanoseconds keep its ticks from tying with any other deadline.
		s.Every = *g.span(11, 23) + 1
		s.period = time.Duration(s.Every)
		s.origin = g.now
	}
	s.next = s.tickAfter(g.now)
	s.Missed = pick(g, messages.MissedAll, messages.MissedOne, messages.MissedNone)
	s.To = pick(g, parks, topic, fails)
	s.Group = pick(g, "x", "")
	s.Type = name
	s.Text = &name
	s.Headers = g.drawHeaders()
	g.apply(messages.Catalog{Schedules: map[string]messages.Schedule{name: s.Schedule}})
}

func (g *game) dropSchedule(name string) {
	g.t.Log("drop", name)
	rig.Admin[messages.CatalogChanges](g.rig, messages.VerbDrop, messages.Drop{Kind: messages.KindSchedule, Name: name})
	delete(g.schedules, name)
}

func (g *game) setPaused(s *schedule, paused bool) {
	verb := messages.VerbScheduleResume
	if paused {
		verb = messages.VerbSchedulePause
	}
	changed := 0
	if s.paused != paused {
		changed = 1
	}
	g.command(verb, messages.ScheduleChoice{Name: s.name}, changed, "")
	if s.paused && s.name == byInterval {
		s.origin = g.now
	}
	s.paused = paused
	s.next = s.tickAfter(g.now)
}

func (g *game) checkSchedules() {
	var got, want []any
	listed := rig.Admin[messages.Schedules](g.rig, messages.VerbSchedules, messages.SchedulesQuery{Ticks: 2})
	for _, s := range listed.Schedules {
		got = append(got, s.Name, s.Paused, s.LastTick, s.NextTicks)
	}
	for _, name := range slices.Sorted(maps.Keys(g.schedules)) {
		s := g.schedules[name]
		next := []time.Time{}
		if !s.paused {
			next = append(next, timeOf(s.next), timeOf(s.next+s.period))
		}
		want = append(want, name, s.paused, timeOf(s.last), next)
	}
	g.same("schedules", got, want)
}
