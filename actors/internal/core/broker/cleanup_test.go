package broker

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func TestNoWorkerIsGivenAGroupThatIsHalfRemoved(t *testing.T) {
	c := newCore(t)
	c.fill(manyGroups, postTogether)
	c.run("", stateOf("g", 1))
	c.pass(time.Hour)
	c.startAdmin(messages.VerbRemove, `{"service":"a","idle_for":"1h","status":"ready"}`)
	if _, found := c.scheduler.Next("a", c.present()); found || c.standing("g").Depth == 0 {
		t.Errorf("after one step, the group is %+v", c.standing("g"))
	}
	removed := answerOf[messages.Affected](c)
	if removed.Count != 1 || c.standing("g").Exists || c.dead.Len() != manyGroups {
		t.Errorf("got %+v, and %d dead letters", removed, c.dead.Len())
	}
	c.check()
}

func TestAGroupThatFillsAStepExactlyIsCounted(t *testing.T) {
	c := newCore(t)
	c.fill(messages.SweepStep, postTogether)
	if removed := operate[messages.Affected](c, messages.VerbRemove, `{"service":"a","all":true}`); removed.Count != 1 {
		t.Errorf("got %+v", removed)
	}
}

func TestACommandInPartsMeetsEachItemOnce(t *testing.T) {
	for verb, filter := range map[messages.Verb]string{
		messages.VerbEnd: `"all":true`, messages.VerbRemove: `"all":true`, messages.VerbSkip: `"all":true`,
	} {
		for _, limit := range []int{0, 100, messages.SweepStep, messages.SweepStep + 1} {
			c := newCore(t)
			c.fill(manyGroups, postApart)
			for range manyGroups {
				c.giveBack(messages.Rollback{Tx: c.take(messages.Receive{}).Tx, GiveUp: true})
			}
			c.take(messages.Receive{Group: "g300", Max: new(0)})
			count, locked := 0, 0
			for after, more := "", true; more; more = after != "" {
				query := fmt.Sprintf(`{"service":"a",%s,"limit":%d,"after":%q}`, filter, limit, after)
				part := operate[messages.Affected](c, verb, query)
				count += part.Count
				locked += part.Locked
				after = part.Next
			}
			if count != manyGroups-1 || locked != 1 || c.dead.Len() != count {
				t.Errorf("%s by %d changed %d, passed over %d, and left %d letters",
					verb, limit, count, locked, c.dead.Len())
			}
		}
	}
}

func TestASnapshotKeepsWhenAGroupLastChanged(t *testing.T) {
	c := newCore(t)
	c.run("", stateOf("state", 1), postInto("post"))
	c.pass(time.Hour)
	c.run("", stateOf("recent", 1))
	image := c.Freeze()
	defer image.Close()
	copied := core{New(c.config), t}
	err := image.Write(func(entry *events.Entry) bool {
		return copied.Thaw(image.Position, []*events.Entry{entry}) == nil
	})
	copied.Lead(2)
	idle := operate[messages.Affected](copied, messages.VerbRemove, `{"service":"a","idle_for":"1h"}`)
	ready := operate[messages.Affected](copied, messages.VerbRemove, `{"service":"a","idle_for":"1h","status":"ready"}`)
	if got := strings.Join(append(ready.Sample, idle.Sample...), " "); err != nil || got != "post state" {
		t.Errorf("the idle groups are %q (%v)", got, err)
	}
}

func TestTheLargestTopicTakesTheLargestBodyOnceAndBoundsACommit(t *testing.T) {
	c := newCore(t)
	catalog := messages.Catalog{Services: map[string]messages.Service{}}
	var subscribers []string
	for i := range messages.MaxSubscribers {
		subscribers = append(subscribers, fmt.Sprint("s", i))
		catalog.Services[subscribers[i]] = messages.Service{}
	}
	catalog.Topics = map[string]messages.Topic{"t": {To: subscribers}}
	text, err := messages.Encode(catalog)
	if err != nil {
		t.Fatal(err)
	}
	operate[messages.CatalogChanges](c, messages.VerbApply, string(text))
	size := c.config.Limits.BodyBytes() * 3 / 4
	c.run("", messages.Op{Kind: messages.OpPost, To: "t", Body: messages.Body{Binary: make([]byte, size-3)}})
	if c.StateBytes() > uint64(size)*5/4 || c.totals().Messages != messages.MaxSubscribers {
		t.Errorf("%d messages take %d bytes", c.totals().Messages, c.StateBytes())
	}

	commit := &messages.Commit{}
	for range messages.MaxOps {
		commit.Ops = append(commit.Ops, messages.Op{Kind: messages.OpPost, To: "t"})
	}
	item := Item{Request: messages.Request{Commit: commit}}
	c.Handle(&Request{Caller: Caller{Name: "a", ReplyTo: "inbox"}, Items: []Item{item}})
	if refusal := c.work.Outgoing[0].Refusal; refusal == nil || refusal.Code != messages.TooLarge {
		t.Errorf("got %v; want too_large", refusal)
	}

	c.work.Reset()
	one := Item{Request: messages.Request{Commit: &messages.Commit{Ops: commit.Ops[:1], Quiet: true}}}
	replies := c.handleAll(slices.Repeat([]Item{one}, messages.MaxOps/2))
	last := replies[len(replies)-1].Error
	if last == nil || last.Code != messages.Busy || c.totals().Messages > 2*messages.MaxOps {
		t.Errorf("a batch has made %d messages, and its last commit got %v", c.totals().Messages, last)
	}
}
