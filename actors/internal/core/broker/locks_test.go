package broker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

// longName is as long as a group's or a timer's may be.
func longName(i int) string { return fmt.Sprintf("%0*d", messages.MaxIDBytes, i) }

// holdAll takes every message of the service into one transaction.
func (c core) holdAll(count int) (tx string) {
	for held := 0; held < count; {
		delivery := c.take(messages.Receive{Tx: tx, Max: new(1000)})
		tx = delivery.Tx
		held += len(delivery.Messages)
	}
	return tx
}

// inSmallCommits is like fill, for operations of which fewer fit in an entry.
func (c core) inSmallCommits(count int, ops func(i int) []messages.Op) {
	for i := range count {
		c.run("", ops(i)...)
	}
}

func TestTheLargestTransactionCanFail(t *testing.T) {
	inGroupsOfTheirOwn := func(i int) []messages.Op {
		return []messages.Op{
			{Kind: messages.OpBegin, To: "a", Group: longName(-i - 1), ToGroup: longName(i)}, {Kind: messages.OpSend},
		}
	}
	timersOfOneGroup := func(i int) []messages.Op { return []messages.Op{timerIn(longName(0), longName(i), 0)} }
	// Each of these takes six bytes in the error's JSON.
	costlyReason := strings.Repeat("\x01", messages.MaxReasonBytes)
	for name, test := range map[string]struct {
		count, wantDead int
		ops             func(i int) []messages.Op
		reason          string
	}{
		"many groups lapse":     {count: messages.MaxHeld, wantDead: messages.MaxHeld, ops: inGroupsOfTheirOwn},
		"many timers fail":      {count: messages.MaxHeld, ops: timersOfOneGroup, reason: costlyReason},
		"a long reason is told": {count: 380, wantDead: 380, ops: inGroupsOfTheirOwn, reason: costlyReason},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCore(t)
			const failAtOnce = `{"services":{"a":{"max_attempts":1,"on_poison":"fail"}}}`
			operate[messages.CatalogChanges](c, messages.VerbApply, failAtOnce)
			c.inSmallCommits(test.count, test.ops)
			if tx := c.holdAll(test.count); test.reason != "" {
				c.giveBack(messages.Rollback{Tx: tx, Reason: test.reason})
			}
			c.pass(time.Duration(messages.DefaultLock))
			if totals := c.totals(); totals.Transactions != 0 || totals.DeadLetters != test.wantDead {
				t.Errorf("got %+v; want %d dead letters", totals, test.wantDead)
			}
		})
	}
}

func TestLocksThatOverlapOnAForkLapseInTheirOrder(t *testing.T) {
	c := newCore(t)
	c.run("", postInto("early"), postInto("late"))
	lockFor := messages.Duration(10 * time.Second)
	c.take(messages.Receive{Group: "early", LockFor: lockFor})
	c.ShiftHolds(-9 * time.Second)
	c.take(messages.Receive{Group: "late", LockFor: lockFor / 2})
	c.ShiftHolds(-time.Second)
	c.pass(0)
	early, late := c.statusOf("early"), c.statusOf("late")
	if early == messages.GroupStatusLocked || late != messages.GroupStatusLocked {
		t.Errorf("the groups are %s and %s; want only the late one locked", early, late)
	}
}

func TestTheDelayOfAReleaseOutlastsALockForTheStateAlone(t *testing.T) {
	c := newCore(t)
	c.run("", postInto("g"))
	tx := c.take(messages.Receive{}).Tx
	c.giveBack(messages.Rollback{Tx: tx, Release: true, Delay: new(messages.Duration(time.Minute))})
	c.run(c.take(messages.Receive{Group: "g", Max: new(0)}).Tx)
	if status := c.statusOf("g"); status != messages.GroupRetrying {
		t.Errorf("the group is %s; want it still delayed", status)
	}
}
