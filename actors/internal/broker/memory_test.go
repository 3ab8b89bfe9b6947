package broker

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/messages"
)

func TestNothingIsLeftWhenAllHasEnded(t *testing.T) {
	c := newCore(t)
	actorsAtStart := countActors(c)
	hour := messages.Duration(time.Hour)
	c.run("",
		messages.Op{Kind: messages.OpBegin, To: "a", Handle: "h", Lifetime: &hour}, messages.Op{Kind: messages.OpSend},
		messages.Op{Kind: messages.OpTimer, Handle: "h", After: &hour}, timerIn("g", "t", time.Minute), postInto(""),
		messages.Op{Kind: messages.OpSetState, Group: "~gi1", StateCommand: messages.StateCommand{Value: messages.JSON("1")}},
		messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{Command: messages.Increment, Key: "k", TTL: hour}})
	c.do(messages.Request{Commit: &messages.Commit{Identity: messages.Identity{ID: "once"}, Ops: []messages.Op{postInto("g")}}})
	if countActors(c) <= actorsAtStart {
		t.Fatal("no actors were counted")
	}
	request(t, c.Broker, `{"commit":{"ops":[{"op":"post","to":"a","to_group":"undone"},{"op":"end","handle":"unknown"}]}}`)
	c.take(messages.Receive{Group: "empty", Max: new(0)})
	c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{Handle: "~t1"}).Tx, GiveUp: true})
	c.run("", messages.Op{Kind: messages.OpEnd, Handle: "h"})
	c.run("", messages.Op{Kind: messages.OpEnd, Handle: "~t1"})
	c.pass(2 * time.Hour)
	for q := c.queues["a"]; q.depth > 0; {
		c.run(c.take(messages.Receive{}).Tx)
	}
	operate[messages.Affected](c, messages.VerbDeadDelete, `{"all":true}`)

	q := c.queues["a"]
	for name, left := range map[string]int{
		"actors": countActors(c) - actorsAtStart, "children": len(c.context.Children()),
		"sides": c.sides.Len(), "sideByID": len(c.sideByID), "groupsDue": c.groupsDue.Len(), "scopes": len(c.scopes), "scopesDue": c.scopesDue.Len(),
		"receipts": len(c.receipts), "receiptsByAge": c.receiptsByAge.Len(), "dead": c.dead.Len(), "deadCounts": len(c.deadCounts),
		"views": len(c.views), "locks": c.locks.Len(), "jobs": len(c.jobs),
		"groups": q.groups.Len(), "handles": len(q.handles), "ready": q.ready.Len(), "byAge": q.byAge.Len(),
		"parked": q.parked.Len(), "parkedDue": q.parkedDue.Len(), "halfEnded": q.halfEnded.Len(),
		"endpoints": q.endpoints, "locked": q.locked, "retrying": q.retrying, "transactions": q.transactions,
	} {
		if left != 0 {
			t.Errorf("%s: %d left", name, left)
		}
	}
}

func countActors(c core) (count int) {
	for _, processes := range c.system.ProcessRegistry.LocalPIDs.LocalPIDs {
		for _, process := range processes.Items() {
			if _, isActor := process.(*actor.ActorProcess); isActor {
				count++
			}
		}
	}
	return count
}
