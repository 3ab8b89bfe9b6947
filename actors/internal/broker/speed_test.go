package broker

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

// These time the core alone, as 256 clients drive it.
const clients = 256

// handle is do with no validation and no sweep, and with a clock that moves.
func (c core) handle(request messages.Request) *messages.Reply {
	c.now += int64(time.Microsecond)
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{{Request: request}}})
	reply := c.work.Outgoing[0].Payload.(apiPayload[messages.Reply]).value
	if reply.Error != nil {
		c.t.Fatal(reply.Error)
	}
	c.work.Reset()
	return reply
}

func identities() []messages.Identity {
	all := make([]messages.Identity, clients)
	for i := range all {
		all[i].ID = "client-" + strconv.Itoa(i)
	}
	return all
}

func BenchmarkTurn(b *testing.B) {
	c := newCore(b)
	body := messages.Body{Binary: make([]byte, 256)}
	held := make([]messages.Delivery, clients)
	for range 2 * clients {
		c.run("", messages.Op{Kind: messages.OpBegin, To: "a"}, messages.Op{Kind: messages.OpSend, Body: body})
	}
	for i := range held {
		held[i] = c.take(messages.Receive{})
	}
	ids := identities()
	next := &messages.Receive{}
	ops := []messages.Op{
		{Kind: messages.OpSetState, StateCommand: messages.StateCommand{Value: messages.JSON("1")}},
		{Kind: messages.OpSend, Body: body},
	}
	for i := 0; b.Loop(); i = (i + 1) % clients {
		ids[i].Seq++
		ops[1].Handle = held[i].Messages[0].Handle
		commit := &messages.Commit{Identity: ids[i], Tx: held[i].Tx, Ops: ops, Next: next}
		held[i] = c.handle(messages.Request{Commit: commit}).Deliveries[0]
	}
}

func BenchmarkStateWrite(b *testing.B) {
	const keys = 10_000
	c := newCore(b)
	ids := identities()
	write := messages.StateCommand{Command: messages.AddOrUpdate, Value: messages.JSON("1"), TTL: messages.Duration(time.Hour)}
	for i := 0; b.Loop(); i = (i + 1) % clients {
		ids[i].Seq++
		write.Key = strconv.Itoa(rand.N(keys))
		c.handle(messages.Request{State: &messages.State{Identity: ids[i], StateCommand: write, Quiet: true}})
	}
}

// BenchmarkPost posts to a new group, and consumes the post that has waited longest.
func BenchmarkPost(b *testing.B) {
	c := newCore(b)
	c.fill(10_000, func(int) messages.Op { return postInto("") })
	held := c.take(messages.Receive{})
	next := &messages.Receive{}
	ops := []messages.Op{postInto("")}
	for b.Loop() {
		held = c.handle(messages.Request{Commit: &messages.Commit{Tx: held.Tx, Ops: ops, Next: next}}).Deliveries[0]
	}
}
