package broker

import (
	"strings"
	"testing"

	"github.com/parley/parley/messages"
)

func TestWhatNoReplyCanHoldParksOnlyItsGroup(t *testing.T) {
	const smallPayload = 64 << 10
	large := messages.JSON(`"` + strings.Repeat("x", smallPayload) + `"`)
	post := postInto("body")
	post.JSON = large
	c := newCore(t)
	setState := messages.Op{Kind: messages.OpSetState, Group: "state"}
	setState.Value = large
	c.run("", post, postInto("body"), setState, postInto("state"), postInto("small"))

	c.config.Limits.PayloadBytes = smallPayload
	delivery := c.take(messages.Receive{Groups: 3})
	if delivery.Group != "small" {
		t.Fatalf("got group %s; want small", delivery.Group)
	}
	c.run(delivery.Tx)
	for _, name := range []string{"body", "state"} {
		failure := c.standing(name).Failure.OrZero()
		if !failure.Parked || !strings.Contains(failure.Reason, "max_payload") {
			t.Errorf("group %s has failure %v; want it parked for max_payload", name, failure)
		}
	}

	c.config.Limits.PayloadBytes = messages.EmbeddedMaxPayloadBytes
	operate[messages.Affected](c, messages.VerbResume, `{"service":"a","all":true}`)
	if first := c.take(messages.Receive{}).Messages[0]; len(first.JSON) != len(large) || first.Attempt != 1 {
		t.Errorf("got %d bytes at attempt %d; want %d at 1", len(first.JSON), first.Attempt, len(large))
	}
}
