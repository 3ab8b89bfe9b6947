package broker

import (
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func TestNothingIsLeftWhenAllHasEnded(t *testing.T) {
	c := newCore(t)
	hour := messages.Duration(time.Hour)
	c.run("",
		messages.Op{Kind: messages.OpBegin, To: "a", Handle: "h", Lifetime: &hour}, messages.Op{Kind: messages.OpSend},
		messages.Op{Kind: messages.OpTimer, Handle: "h", After: &hour}, timerIn("g", "t", time.Minute), postInto(""),
		messages.Op{
			Kind: messages.OpSetState, Group: "~gi1", StateCommand: messages.StateCommand{Value: messages.JSON("1")},
		},
		messages.Op{
			Kind:         messages.OpState,
			StateCommand: messages.StateCommand{Command: messages.Increment, Key: "k", TTL: hour},
		})
	withID := &messages.Commit{Identity: messages.Identity{ID: "once"}, Ops: []messages.Op{postInto("g")}}
	c.do(messages.Request{Commit: withID})
	if c.tables.Rows() == 0 {
		t.Fatal("no rows were counted")
	}
	request(t, c.Broker, `{"commit":{"ops":[
		{"op":"post","to":"a","to_group":"undone"},{"op":"end","handle":"unknown"}]}}`)
	c.take(messages.Receive{Group: "empty", Max: new(0)})
	c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{Handle: "~t1"}).Tx, GiveUp: true})
	c.run("", messages.Op{Kind: messages.OpEnd, Handle: "h"})
	c.run("", messages.Op{Kind: messages.OpEnd, Handle: "~t1"})
	c.pass(2 * time.Hour)
	for c.scheduler.Service("a").Depth > 0 {
		c.run(c.take(messages.Receive{}).Tx)
	}
	operate[messages.Affected](c, messages.VerbDeadDelete, `{"all":true}`)

	c.check()
	if rows := c.tables.Rows(); rows != 0 || c.StateBytes() != 0 || c.locks.Len() != 0 || len(c.jobs) != 0 {
		t.Errorf("%d rows, %d bytes, %d locks and %d jobs are left", rows, c.StateBytes(), c.locks.Len(), len(c.jobs))
	}
}

func TestActorsAreBoundedHoweverManyGroupsThereAre(t *testing.T) {
	const groups = 5000
	c := newCore(t)
	c.fill(groups, postApart)
	if active := len(c.runQueue.Parent.Children()); active < 2 || active > groups/10 {
		t.Errorf("%d actors are active", active)
	}
}
