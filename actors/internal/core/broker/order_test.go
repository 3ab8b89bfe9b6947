package broker

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func TestAnOperatorEndsTheDelayOfARelease(t *testing.T) {
	for verb, next := range map[messages.Verb]string{messages.VerbResume: "~d1", messages.VerbSkip: "~d2"} {
		t.Run(string(verb), func(t *testing.T) {
			c := newCore(t)
			c.fill(2, postTogether)
			tx := c.take(messages.Receive{}).Tx
			c.giveBack(messages.Rollback{Tx: tx, Release: true, Delay: new(messages.Duration(time.Hour))})
			operate[messages.Affected](c, verb, `{"service":"a","group":"g"}`)
			if got := c.take(messages.Receive{}).Messages[0].Dialog; got != next {
				t.Errorf("got %s; want %s", got, next)
			}
		})
	}
}

// interleaved has the group g hold messages of ten dialogs in turn, whose types count up.
func interleaved(t *testing.T) (c core, want []string) {
	c = newCore(t)
	c.fill(10, func(int) messages.Op { return messages.Op{Kind: messages.OpBegin, To: "a", ToGroup: "g"} })
	c.fill(50, func(i int) messages.Op {
		want = append(want, fmt.Sprint(i))
		return messages.Op{Kind: messages.OpSend, Handle: fmt.Sprint("~i", i*7%10+1), Type: want[i]}
	})
	return c, want
}

func checkTypes(t *testing.T, all []messages.Message, want []string) {
	t.Helper()
	var got []string
	for _, message := range all {
		got = append(got, message.Type)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestPagesOfPeekJoinUp(t *testing.T) {
	c, want := interleaved(t)
	checkTypes(t, c.peekAll(7, func() {}), want)
	checkTypes(t, c.peekAll(7, func() { c.peekAll(3, func() {}) }), want)
	checkTypes(t, c.peekAll(7, func() {
		if len(want) == 50 {
			want = append(want, "late")
			c.run("", messages.Op{Kind: messages.OpSend, Handle: "~i1", Type: "late"})
		}
	}), append(slices.Clone(want[:50]), "late"))
}

func TestAReceiveWhoseReplyWasLostIsShownAgain(t *testing.T) {
	c, want := interleaved(t)
	var all []messages.Message
	var tx string
	for i := range 10 {
		next := messages.Receive{Tx: tx, Max: new(5)}
		if i%3 == 0 && i > 0 {
			c.take(next)
		}
		delivery := c.take(next)
		all = append(all, delivery.Messages...)
		tx = delivery.Tx
	}
	checkTypes(t, all, want)
}

func TestARefusedMoveLeavesTheMessagesAsTheyWere(t *testing.T) {
	c, want := interleaved(t)
	tx := c.take(messages.Receive{Max: new(3)}).Tx
	request(t, c.Broker, `{"commit":{"tx":"`+tx+`","ops":[
		{"op":"move","handle":"~t1","group":"h"},{"op":"send","handle":"~i1"},
		{"op":"move","handle":"~t1","group":"g"},{"op":"send","handle":"~i1"},{"op":"end","handle":"unknown"}]}}`)
	checkTypes(t, c.peekAll(100, func() {}), want)
}

func TestADeliveryListsTheOldestEndpoints(t *testing.T) {
	c := newCore(t)
	const count = messages.MaxListedEndpoints + 50
	c.fill(count, postApart)
	c.fill(count, func(i int) messages.Op {
		return messages.Op{Kind: messages.OpMove, Handle: fmt.Sprint("~t", i*11%count+1), Group: "g"}
	})
	delivery := c.take(messages.Receive{Endpoints: true})
	if len(delivery.Endpoints) != messages.MaxListedEndpoints || !delivery.MoreEndpoints {
		t.Fatalf("got %d endpoints, and more is %t", len(delivery.Endpoints), delivery.MoreEndpoints)
	}
	for i, endpoint := range delivery.Endpoints {
		if endpoint.Handle != fmt.Sprint("~t", i+1) {
			t.Fatalf("endpoint %d is %s", i, endpoint.Handle)
		}
	}
}
