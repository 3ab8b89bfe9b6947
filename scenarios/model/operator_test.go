package model

import (
	"cmp"
	"maps"
	"slices"

	"github.com/parley/parley/messages"
)

// picked returns the one group that a filter names, or else those that are parked.
func (w *world) picked(f messages.GroupFilter) []place {
	if f.Group != "" {
		return []place{{f.Service, f.Group}}
	}
	parked := filter(w.groupsOf(f.Service), func(g place) bool { return w.status(g) == messages.GroupParked })
	slices.SortFunc(parked, func(a, b place) int { return w.waiting(a)[0].failedAs - w.waiting(b)[0].failedAs })
	return parked
}

func (w *world) resume(f messages.GroupFilter) (count int) {
	for _, g := range w.picked(f) {
		if status := w.status(g); status == messages.GroupParked || status == messages.GroupRetrying {
			head := w.find(w.waiting(g)[0].arrival)
			head.parked = false
			head.retryAt = 0
			delete(w.notBefore, g)
			count++
		}
	}
	return count
}

func (w *world) skip(f messages.GroupFilter) (count int, refusal messages.Code) {
	for _, g := range w.picked(f) {
		switch held := w.holder(g) != nil; {
		case held && f.Group != "":
			return 0, messages.GroupLocked
		case !held && w.status(g) != messages.GroupIdle:
			w.skipHead(g)
			count++
		}
	}
	return count, ""
}

func (w *world) skipHead(g place) {
	w.abandon(w.waiting(g)[0].arrival, messages.DeadSkipped)
	delete(w.notBefore, g)
}

func (w *world) deadOf(service string) []letter {
	return filter(w.dead, func(d letter) bool { return d.group.service == service })
}

func (w *world) redrive(service string) int {
	letters := w.deadOf(service)
	for _, d := range letters {
		w.deliverAgain(d)
	}
	w.dead = filter(w.dead, func(d letter) bool { return d.group.service != service })
	return len(letters)
}

// deliverAgain leaves out best effort, since an operator has asked for this message.
func (w *world) deliverAgain(d letter) {
	again := message{
		lane: d.lane, kind: d.kind, seq: d.seq, merchant: d.merchant, scheduled: d.scheduled, mended: d.mended,
	}
	again.trace = d.trace
	if w.stillReceives(d.lane) {
		again.firstDialog = d.firstDialog
		w.add(again)
		return
	}
	again.firstDialog = cmp.Or(d.firstDialog, d.dialog)
	w.post(d.from, d.group, again)
}

// stillReceives tells whether an endpoint lives, and has had no error and no delivery of its end.
func (w *world) stillReceives(handle string) bool {
	l, lives := w.lanes[handle]
	end := first(filter(w.messages, func(m message) bool { return m.lane == handle && m.kind == messages.TypeEnd }))
	if t := w.holder(l.group); t != nil {
		for _, shown := range t.shown {
			lives = lives && !slices.Contains(shown, end.arrival)
		}
	}
	endConsumed := l.peerEnded && end.kind == ""
	return lives && !l.failed && !endConsumed && end.attempts == 0
}

func (w *world) drop(service string) {
	w.transactions = filter(w.transactions, func(t *transaction) bool { return t.groups[0].service != service })
	for _, l := range w.lanesOf(service) {
		w.close(l, messages.DeadDropped)
		w.tell(l.peerHandle(), message{kind: messages.TypeError, seq: -1, code: messages.ErrorServiceDropped})
	}
	maps.DeleteFunc(w.states, func(g place, _ state) bool { return g.service == service })
	delete(w.paused, service)
	delete(w.waitingOut, service)
	w.handouts = filter(w.handouts, func(h handout) bool { return h.group.service != service })
}

// restart ends all transactions. The order of the groups that are then ready is left open.
func (w *world) restart() {
	w.transactions = nil
	w.handouts = nil
	w.waitingOut = map[string]bool{}
	for _, service := range services {
		w.waitingOut[service] = true
	}
	clear(w.notBefore)
	clear(w.readySince)
}

func (w *world) isPaused(service string) bool {
	_, paused := w.paused[service]
	return paused
}

// pausedBy names the group of the message that paused a queue, for as long as that message waits.
func (w *world) pausedBy(service string) string {
	culprit, paused := w.paused[service]
	waiting := filter(w.messages, func(m message) bool { return paused && m.arrival == culprit })
	if len(waiting) == 0 {
		return ""
	}
	return w.lanes[waiting[0].lane].group.name
}

func (w *world) serviceStatus(service string) messages.ServiceStatus {
	s := messages.ServiceStatus{
		Name: service, Paused: w.isPaused(service), PausedBy: w.pausedBy(service), DeadLetters: len(w.deadOf(service)),
		Endpoints: len(filter(w.lanesOf(service), func(l lane) bool { return l.timer == "" })),
	}
	counts := map[messages.GroupStatus]*int{
		messages.GroupReady: &s.Ready, messages.GroupLimited: &s.Limited,
		messages.GroupStatusLocked: &s.Locked, messages.GroupRetrying: &s.Retrying,
	}
	for _, g := range w.groupsOf(service) {
		s.Groups++
		s.Depth += len(w.waiting(g))
		if count := counts[w.listedStatus(g)]; count != nil {
			*count++
		}
		if w.status(g) == messages.GroupParked {
			s.Parked++
		}
	}
	s.ParkedDeadline = timeOf(w.parkedDeadline(service))
	return s
}

func (w *world) parkedDeadline(service string) moment {
	var deadlines []moment
	parked := filter(w.groupsOf(service), func(g place) bool { return w.status(g) == messages.GroupParked })
	for _, l := range filter(w.lanesOf(service), func(l lane) bool { return slices.Contains(parked, l.group) }) {
		oldest := first(filter(w.messages, func(m message) bool { return m.lane == l.key() }))
		deadlines = append(deadlines, l.timerAt, oldest.delayedTo)
		deadlines = append(deadlines, l.goneAt, w.states[l.group].expiresAt)
		if !l.failed {
			deadlines = append(deadlines, l.expiresAt)
		}
	}
	slices.Sort(deadlines)
	return first(filter(deadlines, func(at moment) bool { return at != 0 }))
}
