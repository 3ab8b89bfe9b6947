package model

import (
	"flag"
	"log"
	"runtime/debug"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) {
	// Defaults only: the command line is read after this.
	for name, value := range map[string]string{"seed": "1", "checks": "6", "steps": "200", "nofailfile": "true"} {
		if err := flag.Set("rapid."+name, value); err != nil {
			log.Fatal(err)
		}
	}
	// The model makes its lists anew for each question and keeps few, so the default collects far too often.
	debug.SetGCPercent(400)
	m.Run()
}

// game makes each move on both the broker and the model.
type game struct {
	*world
	t   *rapid.T
	rig *rig.Rig
	// tokens are all that were ever handed out.
	tokens []place
	drawn  int
	// idOf and ownerOf pair the messages that have been delivered with their ids.
	idOf, ownerOf map[string]string
}

func TestTheBrokerFollowsTheModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := &game{world: newWorld(), t: t, idOf: map[string]string{}, ownerOf: map[string]string{}}
		g.rig = rig.NewWithCache(t, start, rapid.SampledFrom(rig.Caches).Draw(t, "cache"))
		g.applyCatalog()
		g.advance(time.Second, false)
		// A move is listed as often as it should come up.
		moves := []func(){
			g.commitAlone, g.commitAlone, g.commitAlone, g.receiveNew, g.receiveNew, g.receiveNew, g.receiveMore,
			g.commitWork, g.commitWork, g.rollBack, g.rollBack, g.passTime, g.intervene,
			g.commitAlone, g.receiveNew, g.passTime, g.read, g.readIndexes, g.changeSetup, g.repeatRequest, g.cleanUp,
		}
		actions := map[string]func(*rapid.T){"": func(*rapid.T) { g.tidy(); g.checkStatus(); g.checkSchedules() }}
		for i, move := range moves {
			actions[string(rune('A'+i))] = func(*rapid.T) { move() }
		}
		t.Repeat(actions)
		g.rig.Verify()
		g.windUp()
		g.rig.Verify()
	})
}

func (g *game) commitAlone() {
	service := pick(g, services...)
	g.playCommit(service, &messages.Commit{Ops: g.drawOps(service, "", 1)})
}

func (g *game) commitWork() {
	token := g.token()
	request := &messages.Commit{Tx: token.name, Ops: g.drawOps(token.service, token.name, 0)}
	if g.oneIn(4) {
		request.Consume = new(pick(g, 1, 0, 2))
	}
	if g.oneIn(4) {
		request.Next = g.drawReceive(token.service)
	}
	g.playCommit(token.service, request)
}

func (g *game) receiveNew() {
	service := pick(g, services...)
	g.playReceive(service, g.drawReceive(service))
}

func (g *game) receiveMore() {
	token := g.token()
	request := g.drawReceive(token.service)
	request.Tx = token.name
	request.Groups = 0
	g.playReceive(token.service, request)
}

func (g *game) rollBack() {
	token := g.token()
	request := &messages.Rollback{Tx: token.name, Release: g.oneIn(3)}
	if !request.Release {
		request.Reason = pick(g, "card declined", "timeout")
	}
	request.GiveUp = !request.Release && g.oneIn(3)
	if g.oneIn(3) {
		request.Delay = g.span(0, 4)
	}
	g.same("refusal", code(g.call(messages.VerbRollback, token.service, request).Error), g.rollback(request))
}

func (g *game) changeSetup() { pick(g, g.changeSchedule, g.changeService)() }

func (g *game) repeatRequest() { pick(g, g.postWithID, g.commitWithID)() }

func (g *game) passTime() {
	if g.oneIn(10) {
		g.leap()
		return
	}
	const ms = time.Millisecond
	g.advance(pick(g, time.Second, 100*ms, 2500*ms, 6*time.Second, 30*time.Second, 130*time.Second), g.oneIn(5))
}

// leap passes the window of an id, or stops just before a side goes by itself. No schedule runs meanwhile.
func (g *game) leap() {
	running := g.running()
	for _, s := range running {
		g.setPaused(s, true)
	}
	spans := []time.Duration{messages.IDWindow, 15 * time.Minute}
	for _, service := range services {
		for _, l := range filter(g.lanesOf(service), func(l lane) bool { return l.goneAt > g.now }) {
			spans = append(spans, (l.goneAt - g.now).Truncate(time.Second))
		}
	}
	g.advance(pick(g, spans...), false)
	for _, s := range running {
		g.setPaused(s, false)
	}
}

// advance stops at each deadline and tick. With down, the broker is stopped until the first deadline.
func (g *game) advance(by time.Duration, down bool) {
	g.t.Log("advance", by, "from", g.now, "restart", down)
	until := g.now + by
	if down {
		g.rig.Stop()
		g.restart()
		g.restartedAt = g.nextDeadline(until)
		if g.nextTick(until) < g.restartedAt {
			// Missed ticks would tie with that deadline.
			g.restartedAt -= time.Microsecond / 2
		}
		g.rig.Clock.Advance(g.restartedAt - g.now)
		g.rig.Start()
		g.rig.Advance(0)
		g.reach(g.restartedAt)
	}
	for g.now < until {
		next := g.nextTick(g.nextDeadline(until))
		g.rig.Advance(next - g.now)
		g.reach(next)
	}
}

func (g *game) intervene() {
	picked := g.drawFilter()
	switch pick(g, "resume", "skip", "redrive", "unpause", "drop") {
	case "resume":
		g.command(messages.VerbResume, picked, g.resume(picked), "")
	case "skip":
		count, refusal := g.skip(picked)
		g.command(messages.VerbSkip, picked, count, refusal)
	case "redrive":
		g.command(messages.VerbDeadRedrive, messages.DeadFilter{Service: picked.Service}, g.redrive(picked.Service), "")
	case "unpause":
		g.unpause()
	case "drop":
		g.t.Log("drop", pauses)
		drop := messages.Drop{Kind: messages.KindService, Name: pauses}
		rig.Admin[messages.CatalogChanges](g.rig, messages.VerbDrop, drop)
		g.rig.Advance(0)
		g.applyServices()
		g.drop(pauses)
	}
}

func (g *game) unpause() {
	g.command(messages.VerbResume, messages.GroupFilter{Service: pauses}, len(g.paused), "")
	clear(g.paused)
}

// windUp consumes all that waits and ends every dialog. Then nothing may be owed or left.
func (g *game) windUp() {
	for _, s := range g.running() {
		g.dropSchedule(s.name)
	}
	g.advance(2*time.Minute, false)
	for len(g.lanes)+len(g.states) > 0 {
		g.unpause()
		for _, service := range services {
			all := messages.GroupFilter{Service: service, All: true}
			g.command(messages.VerbResume, all, g.resume(all), "")
			g.tidy()
			g.drain(service)
		}
		g.advance(time.Minute, false)
	}
	g.advance(8*day, false)
	g.checkStatus()
	for _, d := range g.dead {
		g.discharge(d.message)
	}
	g.command(messages.VerbDeadDelete, messages.DeadSelection{All: true}, len(g.dead), "")
	g.same("messages unaccounted for", g.owed, map[string]bool{})
	g.same("totals", g.rig.Status().Totals, messages.Totals{})
}

func (g *game) drain(service string) {
	next := &messages.Receive{Max: new(100), LockFor: messages.DefaultLock}
	for g.playReceive(service, next); len(g.transactions) > 0; {
		g.playCommit(service, &messages.Commit{Tx: g.transactions[0].tokens[0], Next: next})
	}
	var ops []messages.Op
	for _, l := range filter(g.lanesOf(service), func(l lane) bool { return l.timer == "" }) {
		ops = append(ops, messages.Op{Kind: messages.OpEnd, Handle: l.handle})
	}
	for _, name := range []string{"x", "y"} {
		null := messages.StateCommand{Value: messages.JSON("null")}
		ops = append(ops, messages.Op{Kind: messages.OpSetState, Group: name, StateCommand: null})
	}
	g.playCommit(service, &messages.Commit{Ops: ops})
}
