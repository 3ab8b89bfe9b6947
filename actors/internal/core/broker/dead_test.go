package broker

import (
	"testing"

	"github.com/parley/parley/messages"
)

func TestAnUndeliveredReplyIsRedrivenIntoTheInitiatorsGroup(t *testing.T) {
	c := newCore(t)
	c.run("", messages.Op{Kind: messages.OpBegin, To: "a", Group: "customer"},
		messages.Op{Kind: messages.OpSend}, messages.Op{Kind: messages.OpEnd})
	c.run(c.take(messages.Receive{}).Tx,
		messages.Op{Kind: messages.OpSend, Handle: "~t1"}, messages.Op{Kind: messages.OpEnd, Handle: "~t1"})
	operate[messages.Affected](c, messages.VerbDeadRedrive, `{"all":true}`)
	if group := c.take(messages.Receive{}).Group; group != "customer" {
		t.Errorf("the reply came in group %s; want customer", group)
	}
}

func TestADropCountsTheStatesThatItRemoves(t *testing.T) {
	c := newCore(t)
	set := func(group, value string) messages.Op {
		return messages.Op{
			Kind:         messages.OpSetState,
			Group:        group,
			StateCommand: messages.StateCommand{Value: messages.JSON(value)},
		}
	}
	c.run("", set("idle", "1"), set("busy", "1"), set("cleared", "1"), postInto("busy"), postInto("stateless"))
	c.run("", set("idle", "2"), set("cleared", "null"))
	for _, dryRun := range []string{"true", "false"} {
		drop := `{"kind":"service","name":"a","dry_run":` + dryRun + `}`
		if got := operate[messages.CatalogChanges](c, messages.VerbDrop, drop).States; got != 2 {
			t.Errorf("with dry_run %s, %d states were counted; want 2", dryRun, got)
		}
	}
}
