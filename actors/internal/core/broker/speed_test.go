package broker

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// These time the core alone, as 256 clients drive it.
const clients = 256

// handleAll runs a batch with no validation and no sweep, and with a clock that moves.
func (c core) handleAll(items []Item) []messages.Reply {
	c.now += int64(time.Microsecond)
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: items, Batch: true})
	replies := c.work.Outgoing[0].BatchReplies()
	if replies[0].Error != nil {
		c.t.Fatal(replies[0].Error)
	}
	c.work.Reset()
	return replies
}

// timeBatches runs batches of a request from each client, and reports the time for one request.
func (c core) timeBatches(
	b *testing.B, request func(client int) messages.Request, answered func(int, *messages.Reply),
) {
	c.recorder = func(*events.Entry, int) {}
	items := make([]Item, clients)
	for b.Loop() {
		for i := range items {
			items[i].Request = request(i)
		}
		for i, reply := range c.handleAll(items) {
			answered(i, &reply)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*clients), "ns/request")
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
	for range 4 * clients {
		c.run("", messages.Op{Kind: messages.OpBegin, To: "a"}, messages.Op{Kind: messages.OpSend, Body: body})
	}
	held := c.do(messages.Request{Receive: &messages.Receive{Groups: clients}}).Deliveries
	commits := make([]messages.Commit, clients)
	for i, id := range identities() {
		ops := []messages.Op{stateOf("", 1), {Kind: messages.OpSend, Body: body}}
		commits[i] = messages.Commit{Identity: id, Ops: ops, Next: &messages.Receive{}, Quiet: true}
	}
	c.timeBatches(b, func(i int) messages.Request {
		commits[i].Seq++
		commits[i].Tx = held[i].Tx
		commits[i].Ops[1].Handle = held[i].Messages[0].Handle
		return messages.Request{Commit: &commits[i]}
	}, func(i int, reply *messages.Reply) { held[i] = reply.Deliveries[0] })
}

func BenchmarkStateWrite(b *testing.B) {
	const keys = 100_000
	c := newCore(b)
	write := messages.StateCommand{
		Command: messages.AddOrUpdate, Value: messages.JSON("1"), TTL: messages.Duration(time.Hour),
	}
	writes := make([]messages.State, clients)
	for i, id := range identities() {
		writes[i] = messages.State{Identity: id, StateCommand: write, Quiet: true}
	}
	c.timeBatches(b, func(i int) messages.Request {
		writes[i].Seq++
		writes[i].Key = strconv.Itoa(rand.N(keys))
		return messages.Request{State: &writes[i]}
	}, func(int, *messages.Reply) {})
}

// BenchmarkPost posts to a new group, and consumes the post that has waited longest.
func BenchmarkPost(b *testing.B) {
	c := newCore(b)
	c.fill(10_000, func(int) messages.Op { return postInto("") })
	held := c.do(messages.Request{Receive: &messages.Receive{Groups: clients}}).Deliveries
	next := &messages.Receive{}
	ops := []messages.Op{postInto("")}
	c.timeBatches(b, func(i int) messages.Request {
		return messages.Request{Commit: &messages.Commit{Tx: held[i].Tx, Ops: ops, Next: next}}
	}, func(i int, reply *messages.Reply) { held[i] = reply.Deliveries[0] })
}
