package workflow_test

import (
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/workflow"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

func TestAnActorGoesWithItsExpiredState(t *testing.T) {
	t.Parallel()
	added := client.Type[int]("added")
	system := actor.NewActorSystem()
	defer system.Shutdown()
	made := 0
	sums := workflow.New(workflow.Config[int]{
		System:   system,
		StateTTL: func(int) time.Duration { return time.Hour },
		Producer: func(turn *workflow.Turn[int]) actor.Actor {
			made++
			return adder{turn}
		},
	})
	defer sums.Close()
	workflow.Accept(sums, added)

	broker := parleytest.Start(t, parleytest.Services("s"))
	for _, after := range []time.Duration{0, 59 * time.Minute, 119 * time.Minute} {
		broker.Post("s", added.New(1), client.ToGroup("g"), client.Delay(after))
	}
	broker.RunFor(2*time.Hour, parleytest.Workers{"s": sums})
	if sum := parleytest.State[int](broker, "s", "g"); sum != 1 || made != 2 {
		t.Errorf("the sum is %d after %d actors; want 1 after 2", sum, made)
	}
}

type adder struct{ *workflow.Turn[int] }

func (a adder) Receive(c actor.Context) {
	if amount, ok := c.Message().(int); ok {
		a.State += amount
	}
}
