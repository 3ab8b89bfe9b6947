package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

// core drives a broker with the one service a, and no journal or network.
type core struct {
	*Broker
	t testing.TB
}

func newCore(t testing.TB) core {
	// Tests run with little in memory, and benchmarks with all.
	cacheBytes := 1 << 20
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		cacheBytes = 0
	}
	return newCoreOn(t, table.NewMemory(), cacheBytes)
}

func newCoreOn(t testing.TB, store table.Store, cacheBytes int) core {
	c := openCore(t, store, cacheBytes, 1)
	operate[messages.CatalogChanges](c, messages.VerbApply, `{"services":{"a":{}}}`)
	return c
}

func openCore(t testing.TB, store table.Store, cacheBytes int, epoch uint64) core {
	limits := messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	config := Config{Name: "main", Limits: limits, Logger: slog.New(slog.DiscardHandler), CacheBytes: cacheBytes}
	b, err := Open(config, store)
	if err != nil {
		t.Fatal(err)
	}
	b.Lead(epoch)
	b.Advance(time.Unix(1, 0))
	return core{b, t}
}

func (c core) writeBack() {
	if err := errors.Join(c.tables.BeginWriteBack().Store(nil), c.tables.AwaitWriteBack()); err != nil {
		c.t.Fatal(err)
	}
}

func (c core) standing(name string) *scheduler.Standing {
	return new(c.scheduler.Look(group.Name{Owner: "a", Name: name}))
}

func (c core) statusOf(name string) messages.GroupStatus { return c.standing(name).Status(c.present()) }

func (c core) check() {
	if err := c.CheckInvariants(); err != nil {
		c.t.Fatal(err)
	}
}

// answerOf sweeps until nothing is due, and returns the last reply.
func answerOf[Reply any](c core) *Reply {
	c.pass(0)
	replies := slices.DeleteFunc(c.work.Outgoing, func(out Outgoing) bool { return out.To.ReplyTo != "inbox" })
	last := replies[len(replies)-1]
	if last.Refusal != nil {
		c.t.Fatal(last.Refusal)
	}
	c.work.Reset()
	if api, frequent := last.Payload.(apiPayload[messages.Reply]); frequent {
		return any(api.value).(*Reply)
	}
	return last.Payload.(jsonPayload[Reply]).value
}

func (c core) pass(span time.Duration) {
	c.Advance(c.Now().Add(span))
	for !c.Due().IsZero() && !c.Due().After(c.Now()) && c.Err() == nil {
		c.Sweep()
	}
	if c.Err() != nil {
		c.t.Fatal(c.Err())
	}
	if c.tables.WriteBackDue() {
		c.writeBack()
	}
}

func operate[Reply any](c core, verb messages.Verb, text string) *Reply {
	admin, refusal := DecodeAdmin(verb, []byte(text))
	if refusal != nil {
		c.t.Fatal(refusal)
	}
	c.HandleAdmin(&Caller{ReplyTo: "inbox"}, admin)
	return answerOf[Reply](c)
}

func (c core) do(request messages.Request) *messages.Reply {
	item := Item{Request: request, Refusal: request.Validate(c.config.Limits)}
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{item}})
	return answerOf[messages.Reply](c)
}

func (c core) run(tx string, ops ...messages.Op) {
	c.do(messages.Request{Commit: &messages.Commit{Tx: tx, Ops: ops}})
}

func (c core) take(receive messages.Receive) messages.Delivery {
	deliveries := c.do(messages.Request{Receive: &receive}).Deliveries
	if len(deliveries) != 1 {
		c.t.Fatalf("got %d deliveries; want 1", len(deliveries))
	}
	return deliveries[0]
}

func (c core) giveBack(rollback messages.Rollback) { c.do(messages.Request{Rollback: &rollback}) }

// fill runs count operations, in commits of a size that is allowed.
func (c core) fill(count int, op func(i int) messages.Op) {
	var ops []messages.Op
	for i := range count {
		ops = append(ops, op(i))
		if len(ops) == messages.MaxOps || i == count-1 {
			c.run("", ops...)
			ops = nil
		}
	}
}

// fillDialog leaves count messages at the handle ~t1, in the group g.
func (c core) fillDialog(count int) {
	c.run("", messages.Op{Kind: messages.OpBegin, To: "a", ToGroup: "g"})
	c.fill(count, func(int) messages.Op { return messages.Op{Kind: messages.OpSend, Handle: "~i1"} })
}

func postInto(group string) messages.Op {
	return messages.Op{Kind: messages.OpPost, To: "a", ToGroup: group}
}

func postApart(i int) messages.Op { return postInto(fmt.Sprint("g", i)) }

func postTogether(int) messages.Op { return postInto("g") }

func timerIn(group, name string, after time.Duration) messages.Op {
	return messages.Op{Kind: messages.OpTimer, Group: group, Name: name, After: new(messages.Duration(after))}
}

// peekAll pages through the group g, and calls between after each page.
func (c core) peekAll(limit int, between func()) (all []messages.Message) {
	for after := "0/g"; after != ""; between() {
		query := fmt.Sprintf(`{"service":"a","group":"g","limit":%d,"after":%q}`, limit, after)
		page := operate[messages.Peeked](c, messages.VerbPeek, query)
		all = append(all, page.Groups[0].Messages...)
		after = page.Next
	}
	return all
}
