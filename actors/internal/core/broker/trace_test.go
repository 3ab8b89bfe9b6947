package broker

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

func tracedBy(parent string, op messages.Op) messages.Op {
	op.Headers = messages.Trace{Parent: parent}.Headers()
	return op
}

// Each check also compares the room that is counted with that of a snapshot's copy.
func TestKeptTraceContextsAreStoredAndGiveTheirRoomBack(t *testing.T) {
	store := table.NewMemory()
	c := newCoreOn(t, store, 1)
	empty := c.StateBytes()
	minute := new(messages.Duration(time.Minute))
	hour := new(messages.Duration(time.Hour))
	twoHours := new(messages.Duration(2 * time.Hour))
	c.run("",
		messages.Op{Kind: messages.OpBegin, To: "a", Handle: "h", Group: "g", Lifetime: hour},
		tracedBy("dialog", messages.Op{Kind: messages.OpSend}),
		tracedBy("replaced", messages.Op{Kind: messages.OpTimer, After: minute}),
		tracedBy("moved", messages.Op{Kind: messages.OpTimer, After: minute}),
		tracedBy("cancelled", timerIn("g", "t", time.Minute)),
		tracedBy("closed", messages.Op{Kind: messages.OpTimer, Handle: "~t1", After: twoHours}))
	c.check()
	c.run("", messages.Op{Kind: messages.OpMove, Handle: "h", Group: "another"},
		messages.Op{Kind: messages.OpTimer, Group: "g", Name: "t", Cancel: true})
	c.check()
	c.writeBack()

	c = openCore(t, store, 1, 2)
	c.pass(time.Hour)
	c.check()
	held := c.take(messages.Receive{Group: "another", Max: new(10)})
	got := fmt.Sprint(held.Messages[0].Headers, held.Messages[1].Headers)
	if got != "map[traceparent:moved] map[traceparent:dialog]" {
		t.Errorf("the firing and the error have %s", got)
	}
	c.run(held.Tx, messages.Op{Kind: messages.OpEnd, Handle: "h"},
		messages.Op{Kind: messages.OpEnd, Handle: "~t1", Discard: true})
	if c.StateBytes() != empty {
		t.Errorf("the state counts %d bytes; it began with %d", c.StateBytes(), empty)
	}
}

func TestTheLongestTraceContextFitsTheLargestTurn(t *testing.T) {
	c := newCore(t)
	longest := messages.Trace{
		Parent: strings.Repeat("p", messages.MaxTraceParentBytes),
		State:  strings.Repeat("s", messages.MaxTraceStateBytes),
	}
	post := postInto("g")
	post.Headers = longest.Headers()
	c.run("", post)
	var timers []messages.Op
	for i := range messages.MaxOps {
		timers = append(timers, timerIn("g", fmt.Sprint(i), time.Minute))
	}
	c.run(c.take(messages.Receive{}).Tx, timers...)
	c.pass(time.Minute)
	if got := c.take(messages.Receive{}).Messages[0].Headers.Trace(); got != longest {
		t.Errorf("a firing has %v", got)
	}
}
