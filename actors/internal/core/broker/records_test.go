package broker

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
)

func recordIn(group, text string) messages.Op {
	value := messages.JSON(strconv.Quote(text))
	return messages.Op{Kind: messages.OpAppend, Group: group, StateCommand: messages.StateCommand{Value: value}}
}

func clearing(group string) messages.Op {
	null := messages.StateCommand{Value: messages.JSON("null")}
	return messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: null}
}

// runUnswept commits, and leaves what follows in steps undone.
func (c core) runUnswept(ops ...messages.Op) {
	item := Item{Request: messages.Request{Commit: &messages.Commit{Ops: ops}}}
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{item}})
	if refusal := c.work.Outgoing[len(c.work.Outgoing)-1].Refusal; refusal != nil {
		c.t.Fatal(refusal)
	}
	c.work.Reset()
}

func (c core) recordsOf(group string) (listed []string) {
	query := messages.ReadRecords{Group: group, Page: messages.Page{Limit: 70}}
	for more := true; more; more = query.After != "" {
		page, _, refusal := c.readRecords("a", &query)
		if refusal != nil {
			c.t.Fatal(refusal)
		}
		for _, record := range page.Records {
			listed = append(listed, fmt.Sprint(record.Number, " ", string(record.Value)))
		}
		query.After = page.Next
	}
	return listed
}

func TestRecordsAreTheSameWhetherOrNotTheDroppedAreErased(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := newCore(t)
	c.run("", stateOf("g", 0))
	var want []string
	for step := range 150 {
		switch random.IntN(8) {
		case 0:
			c.runUnswept(clearing("g"), stateOf("g", step))
			want = nil
		case 1, 2:
			from := random.IntN(len(want) + 1)
			before := from + random.IntN(200)
			c.runUnswept(messages.Op{
				Kind: messages.OpDropRecords, Group: "g", From: uint64(from), Before: new(uint64(before)),
			})
			clear(want[from:min(before, len(want))])
		case 3:
			c = c.copied()
			c.check()
		default:
			var ops []messages.Op
			for range random.IntN(100) {
				text := strings.Repeat("x", 1+1100*(random.IntN(20)/19))
				ops = append(ops, recordIn("g", text))
				want = append(want, fmt.Sprintf("%d %q", len(want), text))
			}
			c.runUnswept(ops...)
		}
		kept := slices.DeleteFunc(slices.Clone(want), func(record string) bool { return record == "" })
		if got := c.recordsOf("g"); !slices.Equal(got, kept) {
			t.Fatalf("step %d: got %d records; want %d", step, len(got), len(kept))
		}
	}
	c.run("", clearing("g"))
	c.check()
	if c.standing("g").Exists || c.StateBytes() != 0 {
		t.Errorf("%d bytes are left", c.StateBytes())
	}
}

func TestManyRecordsGoInStepsAndLeaveNothing(t *testing.T) {
	const many = 20_000
	for name, remove := range map[string]func(core){
		"clear": func(c core) {
			if rows := c.rowsChangedBy(func() { c.runUnswept(clearing("g")) }); rows > 30 {
				c.t.Errorf("clearing the state changed %d rows", rows)
			}
			c.pass(0)
		},
		"ttl":    func(c core) { c.pass(time.Hour) },
		"remove": func(c core) { operate[messages.Affected](c, messages.VerbRemove, `{"service":"a","group":"g"}`) },
		"drop": func(c core) {
			operate[messages.CatalogChanges](c, messages.VerbDrop, `{"kind":"service","name":"a"}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCore(t)
			state := stateOf("g", 1)
			state.TTL = messages.Duration(time.Hour)
			c.run("", state)
			c.fill(many, func(i int) messages.Op { return recordIn("g", strconv.Itoa(i)) })
			if c.StateBytes() < many*20 {
				t.Errorf("the records count as %d bytes", c.StateBytes())
			}
			remove(c)
			c.check()
			if c.standing("g").Exists || c.StateBytes() != 0 {
				t.Errorf("%d bytes are left", c.StateBytes())
			}
		})
	}
}

func TestLargeRecordsComeInParts(t *testing.T) {
	c := newCore(t)
	c.run("", stateOf("g", 1))
	for range 9 {
		c.run("", recordIn("g", strings.Repeat("x", c.config.Limits.BodyBytes()-2)))
	}
	held := c.take(messages.Receive{Group: "g", Max: new(0)})
	parts := 0
	for from := uint64(0); from < held.NextRecord; parts++ {
		limit := c.take(messages.Receive{Tx: held.Tx, Group: "g", Max: new(0), RecordsFrom: &from})
		from += uint64(len(limit.Records))
		if limit.MoreRecords != (from < held.NextRecord) {
			t.Fatalf("at record %d, more_records is %t", from, limit.MoreRecords)
		}
	}
	if parts != 3 {
		t.Errorf("got %d parts; want 3", parts)
	}
}
