package broker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/parley/parley/messages"
)

// checkPagesFit asks for a listing under many limits, so that some page ends just short of one.
func (c core) checkPagesFit(
	decode func(messages.Verb, []byte) (Admin, *messages.Error), verb messages.Verb, query string,
) {
	c.t.Helper()
	for payloadBytes := 32 << 10; payloadBytes < 40<<10; payloadBytes += 500 {
		c.config.Limits.PayloadBytes = payloadBytes
		admin, refusal := decode(verb, []byte(query))
		if refusal != nil {
			c.t.Fatal(refusal)
		}
		c.work.Reset()
		c.HandleAdmin(&Caller{Name: "a", ReplyTo: "inbox"}, admin)
		page, err := c.work.Outgoing[0].Payload.Encode()
		if err != nil || !strings.Contains(string(page), `"next":`) {
			c.t.Fatalf("%s gave %.100s (%v); want a full page", verb, page, err)
		}
		if limit := c.config.Limits.ReplyBytes(); len(page) > limit {
			c.t.Fatalf("a page of %s takes %d bytes; the limit is %d", verb, len(page), limit)
		}
	}
}

func TestAFullPageFitsInAReply(t *testing.T) {
	c := newCore(t)
	c.fill(2000, func(i int) messages.Op { return postInto(fmt.Sprintf(`%s%d`, strings.Repeat(`"`, 100), i)) })
	for _, verb := range []messages.Verb{messages.VerbGroups, messages.VerbDialogs, messages.VerbPeek} {
		c.checkPagesFit(DecodeAdmin, verb, `{"service":"a","limit":10000}`)
	}
	c.checkPagesFit(DecodeRead, messages.VerbGroups, `{"limit":10000}`)
}

func TestAPageOfKeysLeavesSpaceForTheBrokers(t *testing.T) {
	c := newCore(t)
	brokers := []string{`"main"`}
	for i := range messages.MaxBrokers - 1 {
		brokers = append(brokers, fmt.Sprintf(`"b%063d"`, i))
	}
	spread := fmt.Sprintf(`{"services":{"a":{"keys":%q,"brokers":[%s]}}}`,
		messages.KeysPerBroker, strings.Join(brokers, ","))
	operate[messages.CatalogChanges](c, messages.VerbApply, spread)
	value := messages.JSON(strings.Repeat("1", 4000))
	c.fill(20, func(i int) messages.Op {
		set := messages.StateCommand{
			Command: messages.AddOrUpdate, Key: fmt.Sprint(i), Value: value, TTL: messages.DefaultMinTTL,
		}
		return messages.Op{Kind: messages.OpState, StateCommand: set}
	})
	c.checkPagesFit(DecodeRead, messages.VerbKeys, `{}`)
}
