package broker

import (
	"fmt"
	"iter"
	"runtime"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

func TestOpenTransactionsHaveALimit(t *testing.T) {
	c := newCore(t)
	c.run("", postInto("g"))
	for range messages.MaxTransactions - 1 {
		c.locks.Add("", nil, group.Name{Owner: "a"}, nil)
	}
	held := c.take(messages.Receive{Group: "other", Max: new(0)})
	receive := Item{Request: messages.Request{Receive: &messages.Receive{}}}
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{receive}})
	if refusal := c.work.Outgoing[len(c.work.Outgoing)-1].Refusal; refusal == nil || refusal.Code != messages.Busy {
		t.Errorf("one transaction too many got %v", refusal)
	}
	c.run(held.Tx)
	c.take(messages.Receive{})
}

// BenchmarkReckoning reports the live heap for each byte that the broker reckons, which should be near 1.
func BenchmarkReckoning(b *testing.B) {
	const count = 100_000
	post := func(group string) messages.Op {
		op := postInto(group)
		op.Binary = make([]byte, 256)
		return op
	}
	increment := func(key string) messages.StateCommand {
		return messages.StateCommand{Command: messages.Increment, Key: key, TTL: messages.Duration(time.Hour)}
	}
	each := func(op func(int) messages.Op) func(core) { return func(c core) { c.fill(count, op) } }
	for name, fill := range map[string]func(core){
		"posts in tens": each(func(i int) messages.Op { return post(fmt.Sprint("g", i/10)) }),
		"posts apart":   each(func(i int) messages.Op { return post(fmt.Sprint("g", i)) }),
		"one dialog":    func(c core) { c.fillDialog(count) },
		"idle dialogs":  each(func(int) messages.Op { return messages.Op{Kind: messages.OpBegin, To: "a"} }),
		"timers":        each(func(i int) messages.Op { return timerIn("g", fmt.Sprint("t", i), time.Hour) }),
		"posts, headers": each(func(int) messages.Op {
			op := post("g")
			op.Headers = messages.Headers{"traceparent": "1"}
			return op
		}),
		"keys": each(func(i int) messages.Op {
			return messages.Op{Kind: messages.OpState, StateCommand: increment(fmt.Sprint("order/", i))}
		}),
		"ids": func(c core) {
			for i := range count {
				c.do(messages.Request{State: &messages.State{
					Identity:     messages.Identity{ID: fmt.Sprint("request-", i)},
					StateCommand: increment("k"),
				}})
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				c := newCoreOn(b, forgetfulStore{table.NewMemory()}, 0)
				before := liveHeap()
				fill(c)
				b.ReportMetric((liveHeap()-before)/float64(c.tables.Stats().Memory), "unwritten-heap/reckoned")
				c.writeBack()
				b.ReportMetric((liveHeap()-before)/float64(c.tables.Stats().Memory), "written-heap/reckoned")
				b.ReportMetric(float64(c.tables.Stats().Memory)/count, "reckoned-B/item")
			}
		})
	}
}

// forgetfulStore takes no memory, and does for a state that is never evicted or read.
type forgetfulStore struct{ *table.Memory }

func (forgetfulStore) Write(changes iter.Seq2[[]byte, []byte]) error {
	changes(func(_, _ []byte) bool { return true })
	return nil
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
