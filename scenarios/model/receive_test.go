package model

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/parley/parley/messages"
)

type transaction struct {
	// groups has one for each receive, and tokens too.
	groups []place
	tokens []string
	// shown gives the arrivals of all that the holder of a token has been shown.
	shown map[string][]int
	until moment
}

func (w *world) transaction(token string) *transaction {
	return first(filter(w.transactions, func(t *transaction) bool { return slices.Contains(t.tokens, token) }))
}

func (w *world) holder(g place) *transaction {
	return first(filter(w.transactions, func(t *transaction) bool { return slices.Contains(t.groups, g) }))
}

func first[T any](items []T) (item T) {
	if len(items) > 0 {
		return items[0]
	}
	return item
}

func (w *world) unlock(t *transaction, hadTurn bool) {
	w.transactions = filter(w.transactions, func(other *transaction) bool { return other != t })
	for _, g := range t.groups {
		if hadTurn {
			delete(w.readySince, g)
		}
	}
}

// waiting returns a group's messages in the order of delivery.
func (w *world) waiting(g place) []message {
	all := filter(w.messages, func(m message) bool { return w.lanes[m.lane].group == g && m.delayedTo == 0 })
	ordered := filter(all, func(m message) bool { return m.attempts > 0 })
	slices.SortFunc(ordered, func(a, b message) int { return a.failedAs - b.failedAs })
	rest := filter(all, func(m message) bool { return m.attempts == 0 })
	slices.SortFunc(rest, func(a, b message) int {
		return cmp.Or(w.lanes[b.lane].priority-w.lanes[a.lane].priority, a.arrival-b.arrival)
	})
	for len(rest) > 0 {
		// When a dialog's turn comes, its timer and then its error go ahead of its other messages, and its end last.
		due := rest[0].lane
		next := max(0, slices.IndexFunc(rest, func(m message) bool {
			return m.lane == due && m.kind != messages.TypeEnd
		}))
		for _, kind := range []string{messages.TypeError, messages.TypeTimer} {
			if i := slices.IndexFunc(rest, func(m message) bool { return m.lane == due && m.kind == kind }); i >= 0 {
				next = i
			}
		}
		ordered = append(ordered, rest[next])
		rest = slices.Delete(rest, next, next+1)
	}
	return ordered
}

// status is that of a group if nobody held it.
func (w *world) status(g place) messages.GroupStatus {
	switch head := first(w.waiting(g)); {
	case head.kind == "":
		return messages.GroupIdle
	case head.parked:
		return messages.GroupParked
	case max(head.retryAt, w.notBefore[g]) > w.now:
		return messages.GroupRetrying
	default:
		return messages.GroupReady
	}
}

func (w *world) ready(service string) []place {
	return filter(w.groupsOf(service), func(g place) bool {
		return w.holder(g) == nil && w.status(g) == messages.GroupReady
	})
}

func (w *world) priority(g place) (highest int) {
	for _, m := range w.waiting(g) {
		highest = max(highest, w.lanes[m.lane].priority)
	}
	return highest
}

// offer returns what a receive would get from a group.
func (w *world) offer(g place, r *messages.Receive) []message {
	if w.isPaused(g.service) || w.status(g) != messages.GroupReady {
		return nil
	}
	offered := w.waiting(g)
	if offered[0].attempts > 0 {
		offered = offered[:1]
	}
	t := w.transaction(r.Tx)
	offered = filter(offered, func(m message) bool {
		return (r.Handle == "" || m.lane == r.Handle) && (t == nil || !slices.Contains(t.shown[r.Tx], m.arrival))
	})
	most := *r.Max
	hasRate := func(limit messages.DeliveryLimit) bool { return limit.Rate.Count > 0 }
	if r.OneIfRated && slices.ContainsFunc(w.declared[g.service].Limits, hasRate) {
		most = min(most, 1)
	}
	return w.withinLimits(g, offered[:min(len(offered), most)])
}

// choices returns the groups that a receive may get next: several if they became ready together.
func (w *world) choices(service string, r *messages.Receive) []place {
	t := w.transaction(r.Tx)
	if name := cmp.Or(r.Group, w.lanes[r.Handle].group.name); name != "" {
		g := place{service, name}
		exists := name[0] != '~' || slices.Contains(w.groupsOf(service), g)
		if exists && (w.holder(g) == nil || w.holder(g) == t) && (*r.Max == 0 || len(w.offer(g, r)) > 0) {
			return []place{g}
		}
		return nil
	}
	if t != nil {
		if own := filter(t.groups, func(g place) bool { return len(w.offer(g, r)) > 0 }); len(own) > 0 {
			return own[:1]
		}
	}
	ready := filter(w.ready(service), func(g place) bool { return !w.limited(g) })
	if w.isPaused(service) || len(ready) == 0 {
		return nil
	}
	order := func(a, b place) int { return cmp.Or(w.priority(b)-w.priority(a), w.readySince[a]-w.readySince[b]) }
	best := slices.MinFunc(ready, order)
	return filter(ready, func(g place) bool { return order(g, best) == 0 })
}

// lock gives a group to a transaction under a token, and returns the messages shown.
func (w *world) lock(g place, r *messages.Receive, token string) []message {
	offered := w.offer(g, r)
	t := w.transaction(r.Tx)
	if t == nil {
		t = &transaction{shown: map[string][]int{}}
		w.transactions = append(w.transactions, t)
	}
	t.groups, t.tokens, t.until = append(t.groups, g), append(t.tokens, token), max(t.until, w.after(&r.LockFor))
	t.shown[token] = slices.Clone(t.shown[r.Tx])
	for _, m := range offered {
		t.shown[token] = append(t.shown[token], m.arrival)
		w.handOut(m, g, t)
	}
	return offered
}

func (w *world) rollback(r *messages.Rollback) messages.Code {
	t := w.transaction(r.Tx)
	if t == nil {
		return messages.LockLost
	}
	w.unlock(t, !r.Release)
	if r.Release {
		for _, g := range t.groups {
			w.notBefore[g] = cmp.Or(w.after(r.Delay), w.notBefore[g])
		}
		return ""
	}
	for rest := t.shown[r.Tx]; len(rest) > 0; {
		g := w.lanes[w.find(rest[0]).lane].group
		batch := filter(rest, func(arrival int) bool { return w.lanes[w.find(arrival).lane].group == g })
		rest = filter(rest, func(arrival int) bool { return !slices.Contains(batch, arrival) })
		w.fail(g, batch, r)
	}
	return ""
}

func (w *world) fail(g place, batch []int, r *messages.Rollback) {
	for _, arrival := range batch {
		m := w.find(arrival)
		m.attempts, m.failedAs = m.attempts+1, cmp.Or(m.failedAs, w.tick())
		m.reason = r.Reason
	}
	head := w.find(batch[0])
	if counted := head.attempts - head.forgiven; counted < maxAttempts && !r.GiveUp {
		head.retryAt = cmp.Or(w.after(r.Delay), w.now+time.Second<<(counted-1))
		return
	}
	head.forgiven = head.attempts
	switch g.service {
	case parks:
		head.parked = true
	case pauses:
		if !w.isPaused(g.service) {
			w.paused[g.service] = head.arrival
		}
	case fails:
		trace := head.trace
		if l, lives := w.lanes[w.abandon(head.arrival, messages.DeadFailed)]; lives && l.timer == "" {
			w.fault(l, messages.ErrorPoison, trace)
		}
	}
}

// abandon takes a message out unconsumed, and returns its lane's key.
func (w *world) abandon(arrival int, cause messages.DeadCause) string {
	m := w.takeOne(arrival)
	l := w.lanes[m.lane]
	w.bury(m, l, cause)
	if l.oneWay || m.kind == messages.TypeEnd || m.kind == messages.TypeError {
		w.close(l, messages.DeadUnread)
		w.tell(l.peerHandle(), message{kind: messages.TypeEnd, seq: l.sent, trace: m.trace})
	}
	return m.lane
}

// nextDeadline returns the first deadline, or limit if none comes before it.
func (w *world) nextDeadline(limit moment) moment {
	deadlines := []moment{limit}
	for _, t := range w.transactions {
		deadlines = append(deadlines, t.until)
	}
	for _, l := range w.lanes {
		deadlines = append(deadlines, l.timerAt, l.expiresAt, l.goneAt)
	}
	for _, s := range w.states {
		deadlines = append(deadlines, s.expiresAt)
	}
	for _, m := range w.messages {
		deadlines = append(deadlines, m.delayedTo)
	}
	return slices.Min(filter(deadlines, func(at moment) bool { return at > w.now }))
}

// reach moves the clock, no further than the next deadline.
func (w *world) reach(now moment) {
	w.now = now
	maps.DeleteFunc(w.states, func(_ place, s state) bool { return s.expiresAt == now })
	for _, t := range filter(w.transactions, func(t *transaction) bool { return t.until == now }) {
		_ = w.rollback(&messages.Rollback{Tx: t.tokens[len(t.tokens)-1]})
	}
	for key, l := range w.lanes {
		if l.expiresAt == now {
			w.fault(l, messages.ErrorLifetime, "")
		}
		if l.goneAt == now {
			w.outlive(l)
		}
		if l.timerAt == now {
			w.edit(key, func(l *lane) { l.timerAt = 0 })
			w.add(message{lane: key, kind: messages.TypeTimer, seq: -1, trace: cmp.Or(l.timerTrace, l.dialogTrace)})
		}
	}
	due := w.take(func(m message) bool { return m.delayedTo == now })
	// The copies of a topic's post arrive by the names of its subscribers.
	slices.SortFunc(due, func(a, b message) int {
		return cmp.Compare(w.lanes[a.lane].group.service, w.lanes[b.lane].group.service)
	})
	for _, m := range due {
		m.delayedTo = 0
		w.add(m)
	}
	w.fireDue()
	w.tidy()
}
