package durable_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

var seeds = flag.Int("seeds", 3, "how many seeds TestRandomRunsUnderFaults tries, with 12 runs each")

// ledger is the outside world of random runs, which honours keys.
type ledger struct {
	t *testing.T
	// attempts counts them by key, and effects has each run's in order.
	attempts map[string]int
	effects  map[string][]string
}

// act has its effect at the first attempt, and loses its answer so many times.
func (l *ledger) act(what string, losses int) func(context.Context, *attempt) error {
	return func(_ context.Context, a *attempt) error {
		if l.attempts[a.Key] == 0 {
			if slices.Contains(l.effects[a.Group()], what) {
				l.t.Errorf("run %s has done %s under two keys", a.Group(), what)
			}
			l.effects[a.Group()] = append(l.effects[a.Group()], what)
		}
		l.attempts[a.Key]++
		if a.Number <= losses {
			return errors.New("the answer is lost")
		}
		return nil
	}
}

const stages = 6

// program draws a function from the run's input. Each stage has an effect, and most then wait for something.
func (l *ledger) program(run *run, input string) (string, error) {
	seed, _ := strconv.ParseUint(input, 10, 64)
	random := rand.New(rand.NewPCG(seed, 0))
	for stage := range stages {
		name := strconv.Itoa(stage)
		losses := random.IntN(3)
		undo := func() { durable.Undo(run, name, l.act("undo "+name, losses)) }
		// An undo after its step covers it only if no answer is lost.
		isAfter := losses == 0 && random.IntN(2) == 0
		if !isAfter {
			undo()
		}
		if err := durable.Do(run, name, l.act("do "+name, losses)); err != nil {
			return "", err
		}
		if isAfter {
			undo()
		}
		if err := l.pause(run, name, random.IntN(8)); err != nil {
			return "", err
		}
	}
	if random.IntN(3) == 0 {
		return "", durable.Fail(409, "it fails at the end")
	}
	return "done", nil
}

func (l *ledger) pause(run *run, stage string, kind int) (err error) {
	switch kind {
	case 0:
		err = durable.Sleep(run, "nap", time.Second).Wait()
	case 1:
		_, err = durable.First(run, "race", durable.Receive(run, note), durable.Sleep(run, "patience", 3*time.Second))
	case 2:
		_, err = durable.All(children.Call(run, "child", ""), durable.Call(run, "echo", "callee", note.New(""), note))
	case 3:
		_, err = durable.Loop(run, "rounds", 0, func(round int) (int, bool, error) {
			durable.Sleep(run, "unused", time.Hour)
			return round + 1, round < 2, durable.Do(run, "tick", l.act(fmt.Sprint("tick ", stage, round), round%2))
		})
	case 4:
		durable.Now(run, "now")
	}
	return err
}

// audit wants each stage of a run that is done, and otherwise each of its effects undone, in reverse.
func (l *ledger) audit(name string, state runs.State) {
	var done, undone []string
	for _, effect := range l.effects[name] {
		var verb, stage string
		_, _ = fmt.Sscan(effect, &verb, &stage)
		switch {
		case verb == "undo":
			undone = append(undone, stage)
		case len(undone) > 0:
			l.t.Errorf("run %s has done %s after an undo", name, effect)
		case verb == "do":
			done = append(done, stage)
		}
	}
	slices.Reverse(undone)
	isRight := state.Status == runs.Done && len(done) == stages && len(undone) == 0
	if state.Status == runs.Failed || state.Status == runs.Cancelled {
		// The last undo may be of a step that never began.
		isRight = len(undone) >= len(done) && len(undone) <= len(done)+1 && slices.Equal(undone[:len(done)], done)
	}
	// A parent's cancel may withdraw a start.
	isWithdrawn := state.Status == "" && len(l.effects[name]) == 0
	if !isRight && !isWithdrawn {
		l.t.Errorf("run %s is %s after %q", name, state.Status, l.effects[name])
	}
}

// Turns are lost, fail, and go to either of two workers, while signals, cancels and repeated starts come at any time.
func TestRandomRunsUnderFaults(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			runAtRandom(t, seed)
		})
	}
}

func runAtRandom(t *testing.T, seed uint64) {
	const count = 12
	random := rand.New(rand.NewPCG(seed, 1))
	r := newRig(t)
	r.options = []worker.Option{worker.MaxMessages([]int{1, 2, 100}[seed%3])}
	l := &ledger{t: t, attempts: map[string]int{}, effects: map[string][]string{}}
	functions := []*durable.Function{
		r.function(l.program, durable.Config{}), r.function(l.program, durable.Config{MaxCached: 2}),
	}
	r.workers["callee"] = echo()
	r.workers["children"] = r.function(func(run *run, _ string) (string, error) {
		return "", durable.Sleep(run, "work", time.Second).Wait()
	}, durable.Config{})
	errDied := errors.New("the worker has died")
	r.workers["flows"] = worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		if err := functions[random.IntN(2)].Handle(ctx, tx); err != nil {
			t.Errorf("a turn of run %s has failed: %v", tx.Group(), err)
			return err
		}
		if err := meddle(ctx, r.Client("caller"), tx.Group(), random); err != nil {
			return err
		}
		switch random.IntN(10) {
		case 0:
			return errDied
		case 1:
			return worker.NotForMe(errors.New("the broker has restarted"))
		}
		return nil
	})
	// Half of the runs are started as a parent would.
	r.Do("caller", func(ops *client.Ops) {
		for number := range uint64(count) {
			name := strconv.FormatUint(number, 10)
			start := flows.StartMessage(strconv.FormatUint(seed*count+number, 10))
			if number%2 == 0 {
				ops.Post("flows", start, client.ToGroup(name))
			} else {
				ops.Begin("flows", client.ToGroup(name), client.Handle(name)).Send(start)
			}
		}
	})
	r.runFor(30 * time.Minute)
	for number := range count {
		l.audit(strconv.Itoa(number), r.state(strconv.Itoa(number)))
	}
	for _, failure := range r.Failures() {
		if !errors.Is(failure.Err, errDied) {
			t.Error(failure)
		}
	}
	for _, service := range []string{"flows", "children", "callee"} {
		if status := r.Status(service); status.Depth+status.Endpoints+status.DeadLetters > 0 {
			t.Errorf("%s is left with %+v", service, status)
		}
	}
}

// meddle sometimes sends a run a message while it is in a turn.
func meddle(ctx context.Context, caller *client.Client, name string, random *rand.Rand) (err error) {
	switch draw := random.IntN(100); {
	case draw < 2:
		err = flows.Cancel(ctx, caller, name, "")
	case draw < 4:
		_, err = caller.Do(ctx, func(ops *client.Ops) { ops.On(name).Fail(runs.CodeCancelled, "no", client.Discard()) })
	case draw < 12:
		err = flows.Signal(ctx, caller, name, note.New(""))
	case draw < 16:
		err = flows.Start(ctx, caller, name, "0")
	}
	if errors.Is(err, messages.UnknownHandle) {
		return nil
	}
	return err
}
