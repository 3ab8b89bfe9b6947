package broker

import (
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func TestTicksThatARealClockLeapsOverAreMissed(t *testing.T) {
	c := newCore(t)
	c.config.RealClock = true
	operate[messages.CatalogChanges](c, messages.VerbApply, `{"schedules":{"s":{"every":"1s","to":"a","group":"g"}}}`)
	c.pass(3 * time.Second)
	c.pass(time.Hour + time.Millisecond)
	c.SetTime(c.Now().Add(time.Hour))
	c.pass(0)
	if depth := c.standing("g").Depth; depth != 3+1+1 {
		t.Errorf("%d ticks have fired; want three, and one for each leap", depth)
	}
}

func TestNoDeadlineWrapsAroundAtTheEndOfStoredTime(t *testing.T) {
	late := time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
	longest := messages.MaxDuration
	// A clock that has been set back has as little room left as it had before.
	for _, now := range []time.Time{late, late.AddDate(-170, 0, 0)} {
		c := newCore(t)
		c.Advance(late)
		c.SetTime(now)
		operate[messages.CatalogChanges](c, messages.VerbApply, `{"state":{"max_ttl":"36500d"},
			"services":{"a":{"id_window":"36500d"}},"schedules":{"s":{"every":"36500d","to":"a"}}}`)
		for _, release := range []bool{false, true} {
			c.run("", messages.Op{Kind: messages.OpPost, To: "a"})
			c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{}).Tx, Release: release, Delay: &longest})
		}
		var commit messages.Commit
		if err := messages.Decode([]byte(`{"id":"once","ops":[{"op":"begin","to":"a","lifetime":"36500d"},
			{"op":"post","to":"a","delay":"36500d"},{"op":"timer","group":"g","name":"t","after":"36500d"},
			{"op":"set_state","group":"g","value":1,"ttl":"36500d"},
			{"op":"state","command":"AddOrUpdate","key":"k","value":1,"ttl":"36500d"}]}`), &commit); err != nil {
			t.Fatal(err)
		}
		c.do(messages.Request{Commit: &commit})
		position := c.Position()
		c.pass(time.Duration(longest / 2))
		got := c.do(messages.Request{Receive: &messages.Receive{}}).Deliveries
		if len(got) > 0 || c.Position() != position {
			t.Errorf("from %v, 50 years made %d entries and the deliveries %+v", now, c.Position()-position, got)
		}
		c.check()
	}
}

func TestAScheduleThatHasNotFiredFollowsTheClockBack(t *testing.T) {
	c := newCore(t)
	c.pass(1000 * time.Hour)
	const hourly = `{"schedules":{"s":{"cron":"@hourly","to":"a","group":"g"}}}`
	operate[messages.CatalogChanges](c, messages.VerbApply, hourly)
	c.SetTime(c.Now().Add(-999 * time.Hour))
	c.pass(time.Hour)
	if depth := c.standing("g").Depth; depth != 1 {
		t.Errorf("%d ticks have fired; want 1", depth)
	}
}

func TestAHolderThatWaitsForARateWakesWhenItHasRoom(t *testing.T) {
	c := newCore(t)
	const limited = `{"services":{"a":{"limits":[{"concurrent":1,"rate":"2/10s"}]}}}`
	operate[messages.CatalogChanges](c, messages.VerbApply, limited)
	c.fill(4, postTogether)
	held := c.take(messages.Receive{LockFor: messages.Duration(time.Hour)})
	for _, pause := range []time.Duration{4 * time.Second, 6 * time.Second} {
		c.pass(pause)
		held = c.take(messages.Receive{Tx: held.Tx})
	}
	waiting := messages.Request{Receive: &messages.Receive{Tx: held.Tx, Wait: messages.MaxWait}}
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{{Request: waiting}}})
	c.pass(4 * time.Second)
	if c.standing("g").Shown != 4 {
		t.Errorf("it has been shown %d messages; want 4", c.standing("g").Shown)
	}
}

func TestAReceiveGoesOnPastAGroupThatItsDeadlineEmpties(t *testing.T) {
	c := newCore(t)
	c.run("", messages.Op{Kind: messages.OpBegin, To: "a", Lifetime: new(messages.Duration(time.Second))})
	c.pass(time.Second)
	c.run("", postInto("g"))
	c.Advance(c.Now().Add(time.Duration(messages.Linger)))
	if got := c.take(messages.Receive{}).Group; got != "g" {
		t.Errorf("got group %s", got)
	}
}
