package schedule_test

import (
	"slices"
	"testing"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/content/contenttest"
	"github.com/parley/parley/actors/internal/core/deadletters"
	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/runqueue"
	"github.com/parley/parley/actors/internal/core/schedule"
	"github.com/parley/parley/messages/events"
)

func TestTheNextLeaderFreesGroupsAndPutsThemBackInOrder(t *testing.T) {
	bench := contenttest.New(t)
	queue := &runqueue.Queue{}
	actor.NewActorSystem().Root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) { queue.Parent = ctx }, queue.Option()))
	queue.Drain()
	groups := group.New(bench.Tables, bench.Holdings, deadletters.New(bench.Tables, bench.Holdings), queue)
	room := schedule.New(bench.Tables, groups)
	room.Lead(1)
	named := func(name string) group.Name { return group.Name{Owner: "a", Name: name} }
	for i, name := range []string{"served", "locked", "delayed", "waiting"} {
		bench.Enter(func() {
			room.Touch(named(name))
			endpoint := &events.Endpoint{Id: uint64(events.InitiatorOf(bench.Change.NextDialog()).Peer()), Priority: 5}
			groups.Ask(named(name), &group.Post{Endpoint: endpoint, Message: content.Loaded{Message: &events.Message{SentAt: 1}}})
			room.Settle(1, uint64(i))
		})
	}
	lockAll := func(want ...string) {
		t.Helper()
		var got []string
		for next, found := room.Next("a", 1); found; next, found = room.Next("a", 1) {
			got = append(got, next.Name.Name)
			room.Touch(next.Name).Holder = 1
			bench.Enter(func() { room.Settle(1, 4) })
		}
		if err := room.Check(); err != nil || !slices.Equal(got, want) {
			t.Fatalf("the line is %v; want %v (%v)", got, want, err)
		}
	}

	room.EndTurn(named("served"), 1)
	room.Touch(named("locked")).Holder = 1
	room.Touch(named("delayed")).Release.Until = 100
	room.Settle(1, 4)
	lockAll("waiting", "served")

	room.Lead(2)
	if holder := room.Holder(named("locked")); holder != 0 {
		t.Errorf("transaction %d of the last epoch still holds a group", holder)
	}
	for from, more := (group.Name{}), true; more; room.Settle(0, 0) {
		from, more = room.ResetHolds(from, 1, false)
	}
	lockAll("served", "locked", "delayed", "waiting")
}
