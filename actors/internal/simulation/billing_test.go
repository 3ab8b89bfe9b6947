package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/messages"
)

const (
	payments       = "payments"
	merchantHeader = "merchant"
)

// subscribers get each tick. Nothing reads them before the end.
var subscribers = []string{"invoices", "reports"}

// billing is a schedule that posts to a topic, and a service with more work than its limits let through.
// The shop's workers are under the same limits.
type billing struct {
	limits   []messages.DeliveryLimit
	schedule messages.Schedule
	period   time.Duration
	// charging are the tokens of the payments that it may hold.
	charging []string
}

func (w *world) openBilling(catalog *messages.Catalog) {
	rate := func(count int) messages.Rate {
		return messages.Rate{Count: count, Per: messages.Duration(pick(w, 300*time.Millisecond, 2*time.Second))}
	}
	w.limits = []messages.DeliveryLimit{
		{Concurrent: pick(w, 1, 4), Rate: rate(8)},
		{Concurrent: pick(w, 1, 2), Rate: rate(3), PerHeader: merchantHeader},
	}
	w.schedule = pick(w,
		messages.Schedule{Cron: "* * * * *"},
		messages.Schedule{Every: messages.Duration(45 * time.Second)})
	w.period = cmp.Or(time.Duration(w.schedule.Every), time.Minute)
	w.schedule.Missed = pick(w, messages.MissedAll, messages.MissedOne, messages.MissedNone)
	w.schedule.To = "due"
	w.schedule.Group = "ticks"

	for _, name := range []string{payments, "orders"} {
		service := catalog.Services["orders"]
		service.Limits = w.limits
		catalog.Services[name] = service
	}
	for _, name := range subscribers {
		catalog.Services[name] = messages.Service{}
	}
	catalog.Topics = map[string]messages.Topic{w.schedule.To: {To: subscribers}}
	catalog.Schedules = map[string]messages.Schedule{"billing": w.schedule}
}

// stirBilling gives a process a round of requests, which are never repeated.
func (w *world) stirBilling(p *process) {
	var ops []messages.Op
	for range 1 + w.random.IntN(6) {
		ops = append(ops, messages.Op{
			Kind: messages.OpPost, To: payments, ToGroup: strconv.Itoa(w.random.IntN(8)),
			Headers: pick(w, nil, messages.Headers{merchantHeader: "a"}, messages.Headers{merchantHeader: "b"}),
		})
	}
	requests := []messages.Request{{Commit: &messages.Commit{Ops: ops}}}
	for _, token := range w.charging {
		requests = append(requests, pick(w,
			messages.Request{Commit: &messages.Commit{Tx: token}},
			messages.Request{Rollback: &messages.Rollback{Tx: token, Release: true}},
			messages.Request{Rollback: &messages.Rollback{Tx: token}},
			messages.Request{Renew: &messages.Renew{Tx: token, LockFor: messages.Duration(time.Second)}},
		))
	}
	w.charging = nil
	for _, wait := range []time.Duration{0, 3 * time.Second} {
		requests = append(requests, messages.Request{Receive: &messages.Receive{
			Groups: 5, Max: new(pick(w, 1, 4)), Wait: messages.Duration(wait),
			LockFor: messages.Duration(time.Millisecond + w.upTo(3*time.Second)),
		}})
	}
	var round []*exchange
	for _, request := range requests {
		round = append(round, &exchange{name: payments, request: request})
	}
	p.submit(round...)
}

// checkTicks looks at what each subscriber has got, in which the id of a message tells its leader.
func (w *world) checkTicks(waiting func(service, group string) []messages.Message, listed *messages.ScheduleStatus) {
	var got [][]time.Time
	for _, service := range subscribers {
		got = append(got, w.checkTicksOf(waiting(service, w.schedule.Group)))
	}
	ticks := got[0]
	w.tally["tick"] += len(ticks)
	switch {
	case !slices.Equal(ticks, got[1]):
		w.failf("a topic's subscribers get the same: one has the ticks %v, and the other %v", ticks, got[1])
	case len(ticks) == 0:
	case !listed.LastTick.Equal(ticks[len(ticks)-1]):
		w.failf("each tick once: the last was %s, but the schedule has %s", ticks[len(ticks)-1], listed.LastTick)
	}
}

func (w *world) checkTicksOf(posts []messages.Message) (ticks []time.Time) {
	var lastLeader *process
	for i, post := range posts {
		tick, err := time.Parse(time.RFC3339Nano, post.Headers[messages.HeaderScheduled])
		if err != nil || post.SentAt.Before(tick) {
			w.failf("a tick for %s was sent at %s: %v", tick, post.SentAt, err)
		}
		leader := w.leaderOf(post.ID)
		isSameLeader := leader == lastLeader
		if tick.Before(leader.firstStep()) {
			w.tally["missed tick"]++
			if w.schedule.Missed == messages.MissedNone || w.schedule.Missed == messages.MissedOne && isSameLeader {
				w.failf("missed: %s: epoch %s fired %s, from before its start", w.schedule.Missed, leader.epoch, tick)
			}
		}
		if i > 0 {
			gap := tick.Sub(ticks[i-1])
			mayPassOver := !isSameLeader && w.schedule.Missed != messages.MissedAll
			if gap <= 0 || gap%w.period != 0 || gap > w.period && !mayPassOver {
				w.failf("each tick once: %s follows %s, with missed: %s", tick, ticks[i-1], w.schedule.Missed)
			}
		}
		ticks = append(ticks, tick)
		lastLeader = leader
	}
	return ticks
}

// leaderOf returns the process that made a message. Each takes its epoch as the origin of its ids.
func (w *world) leaderOf(id string) *process {
	return w.leaders[slices.IndexFunc(w.leaders, func(p *process) bool {
		return strings.HasPrefix(id, fmt.Sprintf("%016x-", p.epochNumber))
	})]
}
