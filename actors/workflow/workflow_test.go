package workflow_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/actors/workflow"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

var command = client.Type[string]("command")

// rig runs counters. Each keeps a copy of its count in memory, which shows a stale actor.
type rig struct {
	*parleytest.Broker
	t       *testing.T
	made    atomic.Int64
	stopped chan struct{}
	pids    chan *actor.PID
	system  *actor.ActorSystem
}

type counter struct {
	*workflow.Turn[int]
	rig  *rig
	copy int
}

func (a *counter) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case *actor.Started:
		a.copy = a.State
	case *actor.Stopped:
		a.rig.stopped <- struct{}{}
	case error:
		panic(message)
	case workflow.Failed:
		a.State = int(message.Code)
	case workflow.Timer:
		a.State = len(message.Name)
	case workflow.Ended:
		a.State = -1
	case string:
		a.copy++
		a.State = a.copy
		switch first := a.Message.Attempt == 1; {
		case message == "panic" && first:
			panic("out of luck")
		case message == "abort" && first:
			a.Abort(errors.New("not now"))
		case message == "refused" && first:
			a.Post("nobody", command.New(""))
		case message == "not for me" && a.rig.made.Load() == 1:
			a.Abort(worker.NotForMe(nil))
		case message == "stop":
			c.Stop(c.Self())
		case message == "pid":
			a.rig.pids <- c.Self()
		}
	}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	quiet := actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) })
	return &rig{
		Broker: parleytest.Start(t, parleytest.Services("counters", "caller")), t: t,
		stopped: make(chan struct{}, 1000), pids: make(chan *actor.PID, 1), system: actor.NewActorSystem(quiet),
	}
}

func (r *rig) process(config workflow.Config[int]) parleytest.Workers {
	config.System = r.system
	config.Producer = func(turn *workflow.Turn[int]) actor.Actor {
		r.made.Add(1)
		return &counter{Turn: turn, rig: r}
	}
	flow := workflow.New(config)
	workflow.Accept(flow, command)
	flow.AcceptTimerPrefixes("due/")
	flow.AcceptEnds()
	flow.AcceptErrors()
	r.t.Cleanup(flow.Close)
	return parleytest.Workers{"counters": flow}
}

func (r *rig) run(process parleytest.Workers, group string, commands ...string) {
	for _, text := range commands {
		r.Post("counters", command.New(text), client.ToGroup(group))
	}
	r.Drain(process)
}

func (r *rig) want(group string, count int, made int64) {
	r.t.Helper()
	if got := parleytest.State[int](r.Broker, "counters", group); got != count || r.made.Load() != made {
		r.t.Fatalf("the count is %d after %d actors; want %d after %d", got, r.made.Load(), count, made)
	}
}

func TestAnActorIsRebuiltAfterATurnThatDidNotCommit(t *testing.T) {
	r := newRig(t)
	process := r.process(workflow.Config[int]{})
	r.run(process, "g", "", "")
	r.want("g", 2, 1)
	for i, failure := range []string{"panic", "abort", "refused"} {
		r.run(process, "g", failure)
		r.Advance(time.Second)
		r.Drain(process)
		r.want("g", 3+i, int64(2+i))
	}
}

func TestATurnIsLeftToAnotherWorker(t *testing.T) {
	r := newRig(t)
	process := r.process(workflow.Config[int]{})
	r.run(process, "g", "", "not for me")
	r.want("g", 1, 1)
	r.Advance(time.Second)
	r.Drain(process)
	r.want("g", 2, 2)
	if failed := r.Failures(); failed != nil {
		t.Error(failed)
	}
}

func TestTheFieldsThatAStateLacksAreKept(t *testing.T) {
	r := newRig(t)
	type state struct{ N int }
	producer := func(turn *workflow.Turn[state]) actor.Actor {
		return actor.ReceiveFunc(func(c actor.Context) {
			if _, told := c.Message().(string); told {
				turn.State.N++
			}
		})
	}
	flow := workflow.New(workflow.Config[state]{System: r.system, Producer: producer})
	defer flow.Close()
	workflow.Accept(flow, command)
	r.Do("counters", func(ops *client.Ops) { ops.SetState(map[string]int{"N": 1, "Newer": 7}, client.Group("g")) })
	r.run(parleytest.Workers{"counters": flow}, "g", "", "")
	if got := fmt.Sprint(parleytest.State[map[string]int](r.Broker, "counters", "g")); got != "map[N:3 Newer:7]" {
		t.Error(got)
	}
}

func TestAnActorIsRebuiltWhenAnotherProcessMovedOn(t *testing.T) {
	r := newRig(t)
	first := r.process(workflow.Config[int]{})
	second := r.process(workflow.Config[int]{})
	r.run(first, "g", "")
	r.run(second, "g", "")
	r.run(first, "g", "", "")
	r.want("g", 4, 3)
}

func TestAnActorThatStopsLosesNoMessage(t *testing.T) {
	r := newRig(t)
	process := r.process(workflow.Config[int]{})
	for _, text := range []string{"stop", "stop", "pid"} {
		r.Post("counters", command.New(text), client.ToGroup("g"))
	}
	r.Drain(process, worker.MaxMessages(3))
	r.want("g", 3, 3)
	r.system.Root.Send(<-r.pids, errors.New("between turns"))
	r.run(process, "g", "")
	r.want("g", 4, 4)
}

func TestIdleActorsAreEvicted(t *testing.T) {
	r := newRig(t)
	few := r.process(workflow.Config[int]{MaxIdle: 2})
	for _, group := range []string{"a", "b", "a", "c", "a"} {
		r.run(few, group, "")
	}
	<-r.stopped
	r.want("a", 3, 3)
	r.run(few, "b", "")
	<-r.stopped
	r.want("b", 2, 4)

	r.run(r.process(workflow.Config[int]{IdleTimeout: time.Millisecond}), "d", "")
	<-r.stopped
}

func TestManyReadersKeepOneActorForAGroup(t *testing.T) {
	r := newRig(t)
	r.Do("caller", func(ops *client.Ops) {
		for i := range 1000 {
			ops.Post("counters", command.New(""), client.ToGroup(strconv.Itoa(i%20)))
		}
	})
	r.Drain(r.process(workflow.Config[int]{}), worker.MaxReaders(16))
	for i := range 20 {
		r.want(strconv.Itoa(i), 50, 20)
	}
}

func TestEndsErrorsAndTypesNotAccepted(t *testing.T) {
	r := newRig(t)
	r.Do("caller", func(ops *client.Ops) {
		ops.Begin("counters", client.ToGroup("ended")).Send(command.New("")).End()
		ops.Begin("counters", client.ToGroup("failed")).Send(command.New("")).Fail(42, "sorry")
		ops.Post("counters", client.Text("other", ""))
	})
	r.Drain(r.process(workflow.Config[int]{}))
	r.want("ended", -1, 2)
	r.want("failed", 42, 2)
	if status := r.Status("counters"); fmt.Sprint(status.Endpoints, status.Retrying) != "1 1" {
		t.Fatalf("only the other type should be left, to be retried: %+v", status)
	}
}

func TestAFamilyOfTimers(t *testing.T) {
	r := newRig(t)
	r.Do("counters", func(ops *client.Ops) { ops.SetTimer("due/ann", 0, client.Group("g")) })
	r.Drain(r.process(workflow.Config[int]{}))
	r.want("g", len("due/ann"), 1)
}
