package durable_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

func TestAFailureRunsTheCompensationsInReverse(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			_ = r.do(run, "a", "undo a")
			durable.Undo(run, "broken", func(_ context.Context, _ *attempt) error {
				r.log("broken")
				return errors.New("no")
			}, durable.Attempts(2))
			_ = r.do(run, "b", "undo b")
			return "", durable.Fail(409, "sold out")
		})
		r.start("x")
		r.wantStatus("x", runs.Undoing)
		r.cancel("x")
		r.runFor(time.Minute)
		r.wantEffects("a", "b", "undo b", "broken", "broken", "undo a")
		if state := r.wantStatus("x", runs.Failed); state.Error.Code != 409 || state.UndoFailed != 1 {
			t.Errorf("the state is %+v", state)
		}
		r.wantTidy()
	})
}

func TestACancelReachesOpenCallsAndARetriedStep(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.workers["children"] = r.function(func(run *run, _ string) (string, error) {
			_ = r.do(run, "undo child")
			return "", durable.Sleep(run, "long", time.Hour).Wait()
		}, durable.Config{})
		r.deploy(func(run *run, _ string) (string, error) {
			_ = r.do(run, "undo parent")
			children.Call(run, "child", "")
			durable.Call(run, "unread", "callee", note.New(""), note)
			durable.Sleep(run, "deadline", time.Hour)
			_ = durable.Do(run, "down", func(context.Context, *attempt) error { return errors.New("down") })
			// It passes over the error, and is cancelled all the same.
			_ = r.do(run, "never")
			return "done", nil
		})
		r.start("x")
		r.runFor(10 * time.Second)
		r.must(flows.Cancel(t.Context(), r.Client("caller"), "x", "not wanted"))
		r.workers["callee"] = echo()
		r.Drain(map[string]worker.Handler{"flows": r.workers["flows"]}, r.options...)
		r.drain()
		r.wantEffects("undo parent", "undo child")
		if got := r.wantStatus("x", runs.Cancelled).Error.Text; got != "the run is cancelled: not wanted" {
			t.Errorf("the reason is %q", got)
		}
		r.wantTidy()
	})
}

func TestACancelDuringAStepKeepsTheNextFromRunning(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			_ = durable.Do(run, "first", func(ctx context.Context, _ *attempt) error {
				return flows.Cancel(ctx, r.Client("caller"), run.Name(), "")
			})
			return "", r.do(run, "undo first", "second")
		})
		r.start("x")
		r.wantEffects("undo first")
		r.wantStatus("x", runs.Cancelled)
		r.wantTidy()
	})
}

// The step has had its effect, but its worker's lock is lost. A cancel must not keep it from being recorded and undone.
func TestAStepThatWasUnderWayAtACrashIsUndoneAfterACancel(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		f := r.deploy(func(run *run, _ string) (string, error) {
			return "", r.do(run, "charge", "undo charge", "ship")
		})
		r.post("x", flows.StartMessage(""))
		r.loseTurn(f)
		r.cancel("x")
		r.runFor(time.Minute)
		r.wantEffects("charge", "charge", "undo charge")
		r.wantStatus("x", runs.Cancelled)
	})
}

func TestACancelStopsALoopThatNeverWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(func(run *run, _ string) (string, error) {
		_, err := durable.Loop(run, "spin", 0, func(round int) (int, bool, error) { return round + 1, true, nil })
		return "", err
	})
	r.post("x", flows.StartMessage(""))
	r.cancel("x")
	r.wantStatus("x", runs.Cancelled)
	r.wantTidy()
}

func TestACancelBeforeTheStartIsKept(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) { return "", r.do(run, "never") })
		r.cancel("x")
		r.start("x")
		r.wantStatus("x", runs.Cancelled)
		r.wantEffects()
	})
}

func TestARunWithoutANameCannotWaitForASignalAlone(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			_ = r.do(run, "a", "undo a")
			return durable.Receive(run, note).Get()
		})
		r.Post("flows", flows.StartMessage(""))
		r.drain()
		r.wantEffects("a", "undo a")
		r.wantTidy()
	})
}

func TestACancelPassesOverACallThatAnOperatorHasEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(func(run *run, _ string) (string, error) {
		return durable.Call(run, "ask", "callee", note.New(""), note).Get()
	})
	r.start("x")
	dialogs, err := r.Admin().Dialogs(t.Context(), messages.DialogsQuery{Service: "flows"})
	r.must(err)
	r.Do("flows", func(ops *client.Ops) { ops.On(dialogs.Endpoints[0].Handle).End(client.Cleanup()) })
	r.cancel("x")
	r.runFor(time.Minute)
	r.wantStatus("x", runs.Cancelled)
}

func TestAnUndoIsOnDiskBeforeTheStepAfterIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(func(run *run, _ string) (string, error) {
		_ = r.do(run, "undo charge")
		return "", durable.Do(run, "charge", func(context.Context, *attempt) error {
			for _, step := range r.steps("x") {
				r.log(string(step.Kind))
			}
			return nil
		})
	})
	r.start("x")
	r.wantEffects("start", "undo")
}

// The parent's cancel goes ahead of the child's start.
func TestAChildsFirstStepIsUndoneIfItsTurnWasLost(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		f := r.deploy(func(run *run, _ string) (string, error) {
			return "", r.do(run, "charge", "undo charge", "ship")
		})
		r.Do("caller", func(ops *client.Ops) {
			ops.Begin("flows", client.ToGroup("x"), client.Handle("child")).Send(flows.StartMessage(""))
		})
		r.loseTurn(f)
		r.Do("caller", func(ops *client.Ops) { ops.On("child").Fail(runs.CodeCancelled, "cancelled") })
		r.runFor(time.Minute)
		r.wantEffects("charge", "charge", "undo charge")
		r.wantStatus("x", runs.Cancelled)
	})
}
