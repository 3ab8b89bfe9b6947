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

func TestAScheduleThatHasNotFiredFollowsTheClockBack(t *testing.T) {
	c := newCore(t)
	c.pass(1000 * time.Hour)
	operate[messages.CatalogChanges](c, messages.VerbApply, `{"schedules":{"s":{"cron":"@hourly","to":"a","group":"g"}}}`)
	c.SetTime(c.Now().Add(-999 * time.Hour))
	c.pass(time.Hour)
	if depth := c.standing("g").Depth; depth != 1 {
		t.Errorf("%d ticks have fired; want 1", depth)
	}
}

func TestAHolderThatWaitsForARateWakesWhenItHasRoom(t *testing.T) {
	c := newCore(t)
	operate[messages.CatalogChanges](c, messages.VerbApply, `{"services":{"a":{"limits":[{"concurrent":1,"rate":"2/10s"}]}}}`)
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
