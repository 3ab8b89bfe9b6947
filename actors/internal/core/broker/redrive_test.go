package broker

import (
	"testing"

	"github.com/parley/parley/messages"
)

func TestARedriveNeverFollowsTheEndOnItsDialog(t *testing.T) {
	c := newCore(t)
	c.run("",
		messages.Op{Kind: messages.OpBegin, To: "a", ToGroup: "target", Handle: "h"},
		messages.Op{Kind: messages.OpSend, Handle: "h"},
		messages.Op{Kind: messages.OpEnd, Handle: "h"})
	operate[messages.Affected](c, messages.VerbSkip, `{"service":"a","group":"target"}`)
	end := c.take(messages.Receive{})
	// The worker consumes the end, and leaves its own side for later.
	c.run(end.Tx)

	operate[messages.Affected](c, messages.VerbDeadRedrive, `{"all":true}`)
	redriven := c.take(messages.Receive{}).Messages[0]
	if !redriven.OneWay || redriven.Dialog != end.Messages[0].Dialog {
		t.Errorf("after %s it comes as %+v; want a post that names its first dialog", end.Messages[0].Type, redriven)
	}
}
