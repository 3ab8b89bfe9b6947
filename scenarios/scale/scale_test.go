package scale

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/rig"
)

const (
	service = "orders"
	many    = 10_000
)

// queue is a service with the default policy.
type queue struct {
	*rig.Rig
	t *testing.T
}

func newQueue(t *testing.T) queue {
	q := queue{rig.New(t, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), t}
	q.Apply(`{"services":{"orders":{}}}`)
	return q
}

func names(count int) (groups []string) {
	for i := range count {
		groups = append(groups, fmt.Sprint("customer-", i))
	}
	return groups
}

func (q queue) post(messageType string, groups ...string) {
	for some := range slices.Chunk(groups, messages.MaxOps) {
		var ops []messages.Op
		for _, group := range some {
			ops = append(ops, messages.Op{Kind: messages.OpPost, To: service, ToGroup: group, Type: messageType})
		}
		q.Batch(service, messages.Request{Commit: &messages.Commit{Ops: ops}})
	}
}

func (q queue) receive(groups int) []messages.Delivery {
	return q.Batch(service, messages.Request{Receive: &messages.Receive{Groups: groups}})[0].Deliveries
}

func (q queue) finish(deliveries []messages.Delivery, how func(tx string) messages.Request) {
	var requests []messages.Request
	for _, delivery := range deliveries {
		requests = append(requests, how(delivery.Tx))
	}
	q.Batch(service, requests...)
}

func commit(tx string) messages.Request { return messages.Request{Commit: &messages.Commit{Tx: tx}} }

func fail(tx string) messages.Request { return messages.Request{Rollback: &messages.Rollback{Tx: tx}} }

func giveUp(tx string) messages.Request {
	return messages.Request{Rollback: &messages.Rollback{Tx: tx, GiveUp: true}}
}

// expect handles the next deliveries, which must be a message of this type for each group in turn.
func (q queue) expect(messageType string, groups []string, how func(tx string) messages.Request) {
	q.t.Helper()
	deliveries := q.receive(len(groups))
	if len(deliveries) != len(groups) {
		q.t.Fatalf("got %d deliveries; want %d", len(deliveries), len(groups))
	}
	for i, delivery := range deliveries {
		if got := delivery.Messages[0].Type; delivery.Group != groups[i] || got != messageType {
			q.t.Fatalf("delivery %d is %s for %s; want %s for %s", i, got, delivery.Group, messageType, groups[i])
		}
	}
	q.finish(deliveries, how)
}

type counts struct{ depth, ready, locked, parked, dead int }

func (q queue) expectCounts(want counts) {
	q.t.Helper()
	s := q.Status().Services[0]
	if got := (counts{s.Depth, s.Ready, s.Locked, s.Parked, s.DeadLetters}); got != want {
		q.t.Fatalf("got %+v; want %+v", got, want)
	}
}

func TestAHeldAndAParkedGroupLetTheRestFlow(t *testing.T) {
	q := newQueue(t)
	groups := names(many)
	q.post("first", groups...)
	q.post("second", groups...)
	held := q.receive(1)
	q.expect("first", groups[1:2], giveUp)

	q.expect("first", groups[2:], commit)
	q.expect("second", groups[2:], commit)
	q.expectCounts(counts{depth: 4, locked: 1, parked: 1})

	q.finish(held, commit)
	q.expect("second", groups[:1], commit)
}

func TestALongQueueInOneGroupDoesNotDelayAnother(t *testing.T) {
	const backlog, rounds = 100_000, 5
	q := newQueue(t)
	busy := []string{"busy"}
	quiet := []string{"quiet"}
	q.post("old", slices.Repeat(busy, backlog)...)
	for range rounds {
		// The newcomer waits for one turn of the group ahead of it, not for its backlog.
		q.post("new", quiet...)
		q.expect("old", busy, commit)
		q.expect("new", quiet, commit)
	}
	q.expectCounts(counts{depth: backlog - rounds, ready: 1})
}

func TestAnOutageOfOneSecondParksNothing(t *testing.T) {
	// There are enough steps for all attempts to be used up, were they not spaced out.
	const steps = 2 * messages.DefaultMaxAttempts
	q := newQueue(t)
	groups := names(1000)
	q.post("first", groups...)
	q.post("second", groups...)
	failures := 0
	for range steps {
		deliveries := q.receive(many)
		q.finish(deliveries, fail)
		failures += len(deliveries)
		q.Advance(time.Second / steps)
	}
	// Each has failed at 0, 0.1, 0.3 and 0.7 seconds, and is next due at 1.5.
	if want := 4 * len(groups); failures != want {
		t.Fatalf("%d attempts failed; want %d", failures, want)
	}
	q.Advance(500 * time.Millisecond)
	q.expectCounts(counts{depth: 2 * len(groups), ready: len(groups)})

	// Retries that fall due at one instant line up by name.
	slices.Sort(groups)
	q.expect("first", groups, commit)
	q.expect("second", groups, commit)
	q.expectCounts(counts{})
}

func TestParkedGroupsResumeWithOneCommandInOrder(t *testing.T) {
	q := newQueue(t)
	groups := names(many)
	q.post("first", groups...)
	q.post("second", groups...)
	// They fail in an order that is neither that of their arrival nor that of their names.
	deliveries := q.receive(many)
	slices.Reverse(deliveries)
	slices.Reverse(groups)
	q.finish(deliveries, giveUp)
	q.Stop()
	q.Start()
	q.expectCounts(counts{depth: 2 * many, parked: many})

	all := messages.GroupFilter{Service: service, All: true}
	resumed := rig.Admin[messages.Affected](q.Rig, messages.VerbResume, all)
	if resumed.Count != many {
		t.Fatalf("%d groups were resumed; want %d", resumed.Count, many)
	}
	q.expect("first", groups, commit)
	q.expect("second", groups, commit)
	q.expectCounts(counts{})
	q.Verify()
}
