package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

// putOff is how long a side that has outlived its dialog stays on if a transaction holds its group.
const putOff = time.Minute

// activity is what a group last looked like, and since when.
type activity struct {
	content string
	since   moment
}

// noteActivity finds the groups that have changed.
func (w *world) noteActivity() {
	contents := map[place]string{}
	for g, s := range w.states {
		contents[g] = fmt.Sprint(s)
	}
	for _, key := range slices.Sorted(maps.Keys(w.lanes)) {
		contents[w.lanes[key].group] += fmt.Sprint(w.lanes[key])
	}
	for _, m := range w.messages {
		contents[w.lanes[m.lane].group] += fmt.Sprint(m)
	}
	maps.DeleteFunc(w.activity, func(g place, a activity) bool { return a.content != contents[g] })
	for g, content := range contents {
		w.activity[g] = cmp.Or(w.activity[g], activity{content, w.now})
	}
}

// outlive makes a side go by itself.
func (w *world) outlive(l lane) {
	if w.holder(l.group) != nil {
		w.edit(l.handle, func(l *lane) { l.goneAt += putOff })
		return
	}
	w.close(l, messages.DeadUnread)
}

// outcome is what a command did.
type outcome struct{ Count, Locked, Unread int }

// attempt tallies one thing that a command picks, and tells whether to change it.
func (w *world) attempt(o *outcome, g place, dryRun bool) bool {
	if w.holder(g) != nil {
		o.Locked++
		return false
	}
	o.Count++
	return !dryRun
}

func (w *world) endDialogs(r *messages.EndDialogs) (o outcome) {
	picked := filter(w.lanesOf(r.Service), func(l lane) bool {
		return l.timer == "" && cmp.Or(r.Group, l.group.name) == l.group.name && cmp.Or(r.Peer, l.peer) == l.peer
	})
	slices.SortFunc(picked, func(a, b lane) int { return cmp.Or(a.dialog-b.dialog, cmp.Compare(a.handle, b.handle)) })
	for _, l := range picked {
		if r.HalfEnded && !w.lanes[l.handle].peerEnded {
			continue
		}
		isUnread := func(m message) bool { return m.lane == l.handle && m.kind != messages.TypeEnd }
		if w.holder(l.group) == nil && slices.ContainsFunc(w.messages, isUnread) {
			o.Unread++
		}
		if w.attempt(&o, l.group, r.DryRun) {
			end := messages.Op{
				Kind: messages.OpEnd, Handle: l.handle, Error: r.Error, Cleanup: r.Cleanup, Discard: r.Discard,
			}
			_, _ = w.commit(r.Service, &messages.Commit{Ops: []messages.Op{end}}) // The side is there, and not held.
		}
	}
	return o
}

func (w *world) removeGroups(r *messages.RemoveGroups) (o outcome) {
	cause := messages.DeadUnread
	if r.Discard {
		cause = ""
	}
	began := w.tick()
	for _, g := range w.groupsOf(r.Service) {
		w.noteActivity()
		if w.spares(g, r, began) || !w.passes(g, r.GroupFilter) || !w.attempt(&o, g, r.DryRun) {
			continue
		}
		for _, l := range filter(w.lanesOf(r.Service), func(l lane) bool { return l.group == g }) {
			w.close(l, cause)
			w.tell(l.peerHandle(), message{kind: messages.TypeError, seq: -1, code: messages.ErrorRemoved})
		}
		delete(w.states, g)
	}
	return o
}

// spares tells whether a remove leaves a group whatever its filter says.
func (w *world) spares(g place, r *messages.RemoveGroups, began int) bool {
	waiting := w.waiting(g)
	waitedBefore := slices.ContainsFunc(waiting, func(m message) bool { return m.arrival < began })
	if r.Status != "" && len(waiting) > 0 && !waitedBefore {
		return true
	}
	if r.IdleFor == 0 || !w.holdsAnything(g) {
		return false
	}
	timed := slices.ContainsFunc(w.lanesOf(g.service), func(l lane) bool { return l.group == g && l.timerAt != 0 })
	isDelayed := func(m message) bool { return w.lanes[m.lane].group == g && m.delayedTo != 0 }
	active := w.now-w.activity[g].since < time.Duration(r.IdleFor)
	return active || timed || slices.ContainsFunc(w.messages, isDelayed) || r.Status == "" && len(waiting) > 0
}

func (w *world) passes(g place, f messages.GroupFilter) bool {
	failure := first(w.waiting(g)).reason
	return cmp.Or(f.Group, g.name) == g.name && w.fits(g, f.Prefix, f.Status) && strings.Contains(failure, f.Reason)
}

func (w *world) skipRetrying(f messages.GroupFilter) (o outcome) {
	for _, g := range w.groupsOf(f.Service) {
		if w.passes(g, f) && w.attempt(&o, g, f.DryRun) {
			w.skipHead(g)
		}
	}
	return o
}

// inPages runs a command from page to page, and adds up its answers.
func (g *game) inPages(verb messages.Verb, request interface{ Continue(after string) }) (o outcome) {
	for {
		g.t.Log(verb, g.text(request))
		reply := rig.Admin[messages.Affected](g.rig, verb, request)
		o.Count += reply.Count
		o.Locked += reply.Locked
		o.Unread += reply.Unread
		if reply.Next == "" {
			return o
		}
		request.Continue(reply.Next)
	}
}

func (g *game) cleanUp() {
	picked := messages.GroupFilter{Service: pick(g, services...), DryRun: g.oneIn(3)}
	page := messages.Page{Limit: pick(g, 0, 1, 3)}
	switch pick(g, "skip", "end", "remove", "mend") {
	case "skip":
		picked.Status = messages.GroupRetrying
		picked.Reason = pick(g, "declined", "")
		skipped := g.inPages(messages.VerbSkip, &messages.Skip{GroupFilter: picked, Page: page})
		g.same("skipped", skipped, g.skipRetrying(picked))
	case "end":
		request := g.drawEnd(picked, page)
		if g.lacks(request.Service, request.Group) {
			g.command(messages.VerbEnd, request, 0, messages.NotFound)
			return
		}
		g.same("ended", g.inPages(messages.VerbEnd, request), g.endDialogs(request))
	case "remove":
		request := g.drawRemove(picked, page)
		if g.lacks(request.Service, request.Group) {
			g.command(messages.VerbRemove, request, 0, messages.NotFound)
			return
		}
		g.same("removed", g.inPages(messages.VerbRemove, request), g.removeGroups(request))
	case "mend":
		g.mendLetter()
	}
}

// lacks tells whether a command names a group that does not exist.
func (w *world) lacks(service, group string) bool {
	return group != "" && !slices.Contains(w.groupsOf(service), place{service, group})
}

func (g *game) drawEnd(picked messages.GroupFilter, page messages.Page) *messages.EndDialogs {
	op := g.drawEnding(messages.Op{})
	r := &messages.EndDialogs{Error: op.Error, Cleanup: op.Cleanup, Discard: op.Discard, DryRun: picked.DryRun}
	r.DialogsQuery = messages.DialogsQuery{Service: picked.Service, Page: page}
	switch pick(g, "group", "half_ended", "peer", "all") {
	case "group":
		r.Group = g.groupName(r.Service)
	case "half_ended":
		r.HalfEnded = true
	case "peer":
		r.Peer = pick(g, services...)
	case "all":
		r.All = true
	}
	return r
}

func (g *game) drawRemove(picked messages.GroupFilter, page messages.Page) *messages.RemoveGroups {
	r := &messages.RemoveGroups{GroupFilter: picked, Discard: g.oneIn(3), Page: page}
	switch pick(g, "idle_for", "group", "status", "prefix", "reason", "all") {
	case "idle_for":
		r.IdleFor = *g.span(0, 2, 20)
		r.Status = pick(g, "", messages.GroupReady)
	case "group":
		r.Group = g.groupName(r.Service)
	case "status":
		r.Status = g.drawStatus()
	case "prefix":
		r.Prefix = "~gt"
	case "reason":
		r.Reason = "declined"
	case "all":
		r.All = true
	}
	return r
}

// mendLetter redrives a letter with another body, which makes it a new message.
func (g *game) mendLetter() {
	if len(g.dead) == 0 {
		return
	}
	d := pick(g, g.dead...)
	at := slices.Index(g.dead, d)
	request := messages.DeadRedrive{Body: messages.Body{Text: new("mended")}}
	request.IDs = []uint64{g.deadLetters()[at].ID}
	if d.group.service == nowhere {
		g.command(messages.VerbDeadRedrive, request, 0, messages.UnknownService)
		return
	}
	g.command(messages.VerbDeadRedrive, request, 1, "")
	g.dead = slices.Delete(g.dead, at, at+1)
	g.discharge(d.message)
	d.message = g.accept(d.message)
	d.mended = *request.Text
	g.deliverAgain(d)
}
