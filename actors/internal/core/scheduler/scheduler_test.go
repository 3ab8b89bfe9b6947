package scheduler_test

import (
	"slices"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/content/contenttest"
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/runqueue"
	"github.com/parley/parley/actors/internal/core/scheduler"
	"github.com/parley/parley/messages/events"
)

func TestTheNextLeaderFreesGroupsAndPutsThemBackInOrder(t *testing.T) {
	bench := contenttest.New(t)
	queue := &runqueue.Queue{}
	parent := actor.PropsFromFunc(func(ctx actor.Context) { queue.Parent = ctx }, queue.Option())
	actor.NewActorSystem().Root.Spawn(parent)
	queue.Drain()
	groups := group.New(bench.Tables, bench.Holdings, deadletters.New(bench.Tables, bench.Holdings), queue)
	s := scheduler.New(bench.Tables, groups)
	s.Lead(1)
	named := func(name string) group.Name { return group.Name{Owner: "a", Name: name} }
	for i, name := range []string{"served", "locked", "delayed", "waiting"} {
		bench.Enter(func() {
			s.Touch(named(name))
			endpoint := &events.Endpoint{Id: uint64(events.InitiatorOf(bench.Change.NextDialog()).Peer()), Priority: 5}
			message := content.Loaded{Message: &events.Message{SentAt: 1}}
			groups.Ask(named(name), &group.Post{Endpoint: endpoint, Message: message})
			s.Settle(1, uint64(i))
		})
	}
	lockAll := func(want ...string) {
		t.Helper()
		var got []string
		for next, found := s.Next("a", 1); found; next, found = s.Next("a", 1) {
			got = append(got, next.Name.Name)
			s.Touch(next.Name).Holder = 1
			bench.Enter(func() { s.Settle(1, 4) })
		}
		if err := s.Check(); err != nil || !slices.Equal(got, want) {
			t.Fatalf("the line is %v; want %v (%v)", got, want, err)
		}
	}

	s.EndTurn(named("served"), 1)
	s.Touch(named("locked")).Holder = 1
	s.Touch(named("delayed")).Release.Until = 100
	s.Settle(1, 4)
	lockAll("waiting", "served")

	s.Lead(2)
	if holder := s.Holder(named("locked")); holder != 0 {
		t.Errorf("transaction %d of the last epoch still holds a group", holder)
	}
	for from, more := (group.Name{}), true; more; s.Settle(0, 0) {
		from, more = s.ResetHolds(from, 1, false)
	}
	lockAll("served", "locked", "delayed", "waiting")
}
