package durable_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

func suspendedRuns() int {
	stacks := make([]byte, 8<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("durable.(*Run).execute("))
}

// It counts goroutines, so it does not run beside other tests.
func TestEvictionIsBoundedAndDeferredCallsDoNothing(t *testing.T) {
	r := newRig(t)
	f := r.function(func(run *run, _ string) (string, error) {
		defer func() {
			for r.do(run, "until it works") != nil {
				run.SetProgress("lost")
			}
		}()
		defer func() {
			r.log(fmt.Sprint(r.do(run, "deferred"), recover()))
		}()
		return durable.Receive(run, note).Get()
	}, durable.Config{MaxCached: 2})
	r.workers["flows"] = f
	for i := range 3 {
		r.start(strconv.Itoa(i))
	}
	evicted := fmt.Sprint(durable.ErrEvicted, nil)
	r.wantEffects(evicted)
	if count := suspendedRuns(); count != 2 {
		t.Errorf("%d runs are in memory", count)
	}
	f.Close()
	r.wantEffects(evicted, evicted)
	r.signal("0", "back")
	r.wantResult("0", "back")
	r.wantEffects("deferred", "<nil> <nil>", "until it works")
	if count := suspendedRuns(); count != 0 {
		t.Errorf("%d goroutines are left", count)
	}
}

func TestARunIsEvictedWhenIdleOrLargeOrAsleep(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]durable.Config{
		"idle": {IdleTimeout: time.Millisecond}, "large": {MaxCachedBytes: 1}, "asleep": {},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			evicted := make(chan string, 2)
			r.workers["flows"] = r.function(func(run *run, _ string) (string, error) {
				defer func() { evicted <- run.Name() }()
				if name == "asleep" {
					return "", durable.Sleep(run, "long", time.Hour).Wait()
				}
				return durable.Receive(run, note).Get()
			}, config)
			r.start("first")
			r.start("second")
			if got := <-evicted; got != "first" {
				t.Errorf("%s went first", got)
			}
		})
	}
}

func TestWorkersThatTakeTurnsDoNotStartOver(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	calls := 0
	code := func(run *run, _ string) (got string, err error) {
		calls++
		for range 6 {
			text, _ := durable.Receive(run, note).Get()
			got += text
			_ = r.do(run, "step")
		}
		return got, nil
	}
	both := []*durable.Function{r.function(code, durable.Config{}), r.function(code, durable.Config{})}
	turns := 0
	r.workers["flows"] = worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		turns++
		return both[turns%2].Handle(ctx, tx)
	})
	r.start("x")
	for i := range 6 {
		r.signal("x", strconv.Itoa(i))
	}
	r.wantResult("x", "012345")
	if calls != 2 || len(r.effects) != 6 {
		t.Errorf("the function was called %d times, with the effects %q", calls, r.effects)
	}
}

func TestACachedRunIsNotTakenForALaterOneOfItsName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	code := func(run *run, input string) (string, error) { return input, durable.Receive(run, note).Wait() }
	stale := r.deploy(code)
	r.start("x")
	filter := messages.GroupFilter{Service: "flows", Group: "x"}
	_, err := r.Admin().Remove(t.Context(), messages.RemoveGroups{GroupFilter: filter})
	r.must(err)
	r.deploy(code)
	r.post("x", flows.StartMessage("later"))
	r.drain()
	r.workers["flows"] = stale
	r.signal("x", "")
	r.wantResult("x", "later")
}

func TestForgettingFindsCodeThatIsNotDeterministic(t *testing.T) {
	t.Parallel()
	nothing := func(context.Context, *attempt) error { return nil }
	for want, code := range map[string]func(run *run, execution int){
		`where it asked for "step 1", a step, it now asks for "step 2", a step`: func(run *run, execution int) {
			_ = durable.Do(run, "step "+strconv.Itoa(execution), nothing)
		},
		`it now asks for "charge", a step with the input`: func(run *run, execution int) {
			_ = durable.Do(run, "charge", nothing, durable.Input(execution))
		},
		`where it asked for "ship", a step, it now returns`: func(run *run, execution int) {
			isPaid := false
			_ = durable.Do(run, "charge", func(context.Context, *attempt) error { isPaid = true; return nil })
			if isPaid {
				panic("what a step leaves outside its result must be forgotten")
			}
			if execution == 2 {
				_ = durable.Do(run, "ship", nothing)
			}
		},
	} {
		r := newRig(t)
		executions := 0
		f := r.function(func(run *run, _ string) (string, error) {
			executions++
			code(run, executions)
			return "", nil
		}, durable.Config{})
		r.Post("flows", flows.StartMessage(""), client.ToGroup("x"))
		r.Drain(parleytest.Workers{"flows": worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
			return f.Handle(durable.Forgetting(ctx), tx)
		})})
		failures := r.Failures()
		if len(failures) != 1 || !errors.Is(failures[0].Err, durable.ErrNotDeterministic) ||
			!strings.Contains(failures[0].Err.Error(), want) {
			t.Errorf("the failures are %v, want one with %q", failures, want)
		}
	}
}
