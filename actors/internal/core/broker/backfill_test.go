package broker

import (
	"fmt"
	"testing"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages"
)

const manyGroups = 3*messages.SweepStep + 1

// startAdmin runs an operator's request, and takes none of the steps that follow.
func (c core) startAdmin(verb messages.Verb, text string) {
	admin, refusal := DecodeAdmin(verb, []byte(text))
	if refusal != nil {
		c.t.Fatal(refusal)
	}
	c.HandleAdmin(&Caller{ReplyTo: "inbox"}, admin)
}

func stateOf(group string, number int) messages.Op {
	value := messages.JSON(fmt.Sprintf(`{"n":%d}`, number))
	return messages.Op{Kind: messages.OpSetState, Group: group, StateCommand: messages.StateCommand{Value: value}}
}

func (c core) countWhere(number int) (int, *messages.Error) {
	where := map[string]messages.JSON{"n": messages.JSON(fmt.Sprint(number))}
	request := &messages.ReadGroups{Where: where, Page: messages.Page{Limit: messages.MaxPage}}
	found, _, refusal := c.readGroups("a", request)
	if refusal != nil {
		return 0, refusal
	}
	return len(found.Groups), nil
}

func TestAnIndexIsBuiltBesideChangesAndThroughARestart(t *testing.T) {
	store := table.NewMemory()
	c := newCoreOn(t, store, table.NoCache)
	c.fill(manyGroups, func(i int) messages.Op { return stateOf(fmt.Sprintf("g%04d", i), i%2) })
	c.startAdmin(messages.VerbApply, `{"services":{"a":{"indexes":{"n":"/n"}}}}`)
	c.Sweep()
	if _, refusal := c.countWhere(0); refusal == nil || refusal.Code != messages.Busy {
		t.Fatalf("got %v; want busy", refusal)
	}
	// One of these has been passed, and one has not.
	commit := &messages.Commit{Ops: []messages.Op{stateOf("g0000", 7), stateOf("g0700", 7)}}
	c.Handle(&Request{Caller: Caller{Name: "a"}, Items: []Item{{Request: messages.Request{Commit: commit}}}})
	c.writeBack()

	c = openCore(t, store, table.NoCache, 2)
	c.pass(0)
	for number, want := range map[int]int{0: manyGroups/2 - 1, 1: manyGroups / 2, 7: 2} {
		if got, refusal := c.countWhere(number); got != want {
			t.Errorf("%d groups have %d (%v); want %d", got, number, refusal, want)
		}
	}
	c.check()

	withIndex := c.tables.Rows()
	operate[messages.CatalogChanges](c, messages.VerbApply, `{"services":{"a":{}}}`)
	if withoutIndex := manyGroups + 2; c.tables.Rows() != withoutIndex {
		t.Errorf("%d rows are left of %d; want %d", c.tables.Rows(), withIndex, withoutIndex)
	}
}

func TestANewLimitHoldsBeforeTheGroupsAreFiledUnderIt(t *testing.T) {
	c := newCore(t)
	c.fill(manyGroups, func(i int) messages.Op {
		post := postApart(i)
		post.Headers = messages.Headers{"m": fmt.Sprint(i == manyGroups-1)}
		return post
	})
	c.startAdmin(messages.VerbApply, `{"services":{"a":{"limits":[{"concurrent":1,"per_header":"m"}]}}}`)
	receive := messages.Request{Receive: &messages.Receive{Groups: 10}}
	if first, second := c.do(receive).Deliveries, c.do(receive).Deliveries; len(first) != 1 || len(second) != 1 {
		t.Errorf("got %d and %d deliveries; want one for each value", len(first), len(second))
	}
	if ready, limited := c.scheduler.InLine("a", c.present()); ready != 0 || limited != manyGroups-2 {
		t.Errorf("%d groups are ready and %d limited", ready, limited)
	}
	c.check()
}
