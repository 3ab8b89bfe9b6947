package durable_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/runs"
)

// waitingAfter returns code that runs steps, waits for a note, and fails if that says so.
func (r *rig) waitingAfter(steps ...string) body {
	return func(run *run, _ string) (string, error) {
		if err := r.do(run, steps...); err != nil {
			return "", err
		}
		text, err := durable.Receive(run, note).Get()
		if text == "fail" {
			err = errors.New("told to")
		}
		if err != nil {
			return "", err
		}
		return text, r.do(run, "last")
	}
}

func (r *rig) wantCheck(code body, want string) {
	r.t.Helper()
	report, err := r.function(code, durable.Config{}).Check(r.t.Context(), r.Reader("flows"))
	r.must(err)
	if report.String() != want {
		r.t.Errorf("the check says\n%s\nwant\n%s", report, want)
	}
	r.wantEffects()
}

func TestStepsMayBeAddedSwappedAndRemoved(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		first := r.waitingAfter("a", "undo a", "b", "undo b", "gone")
		r.deploy(first)
		for _, name := range []string{"ended", "approved", "cancelled", "failed", "idle"} {
			r.start(name)
		}
		r.signal("ended", "")
		r.effects = nil
		r.wantCheck(first, "open runs: 4, in conflict: 0\n")

		second := r.waitingAfter("new", "b", "undo b", "a", "undo a")
		r.wantCheck(second, `open runs: 4, in conflict: 0
new: the step "new" would run, in "approved", "cancelled", "failed" and 1 more
removed: the step "gone" is not reached, in "approved", "cancelled", "failed" and 1 more
`)
		r.deploy(second)
		r.signal("approved", "yes")
		r.wantEffects("new", "last")
		r.wantResult("approved", "yes")
		r.cancel("cancelled")
		r.wantEffects("undo b", "undo a")
		r.wantStatus("cancelled", runs.Cancelled)
		r.signal("failed", "fail")
		r.wantEffects("new", "undo b", "undo a")
		r.wantTidy()
	})
}

func TestAConflictParksOneRunUntilTheCodeFits(t *testing.T) {
	t.Parallel()
	charge := func(amount int) func(*run) error {
		return func(run *run) error {
			pay := func(context.Context, *attempt) (string, error) { return "paid", nil }
			_, err := durable.Step(run, "charge", pay, durable.Input(amount))
			return err
		}
	}
	race := func(names ...string) func(*run) error {
		return func(run *run) error {
			var naps []durable.Awaitable
			for _, name := range names {
				naps = append(naps, durable.Sleep(run, name, 0))
			}
			_, err := durable.First(run, "race", naps...)
			return err
		}
	}
	for _, test := range []struct {
		before, after func(*run) error
		reason        string
	}{
		{charge(10), charge(11), `conflict at "charge": the run has recorded a step with the input `},
		{charge(10), func(run *run) error {
			return durable.Sleep(run, "charge", 0).Wait()
		}, "the code asks for a sleep"},
		{charge(10), func(run *run) error {
			_, err := durable.Step(run, "charge", func(context.Context, *attempt) (int, error) { return 0, nil })
			return err
		}, "a value of another type, but the code asks for the type int"},
		{race("a", "b"), race("b"), `a race that was won by "a"`},
		{func(run *run) error {
			durable.Undo(run, "refund", func(context.Context, *attempt) error { return nil })
			return nil
		}, func(*run) error { return nil }, `conflict at "refund": the run has recorded an undo that is pending`},
	} {
		t.Run(test.reason, func(t *testing.T) {
			r := newRig(t)
			code := func(first func(*run) error) body {
				return func(run *run, input string) (string, error) {
					if err := first(run); err != nil {
						return "", err
					}
					return r.waitingAfter()(run, input)
				}
			}
			r.deploy(code(test.before))
			r.start("old")
			report, err := r.deploy(code(test.after)).Check(t.Context(), r.Reader("flows"))
			if err != nil || report.Conflicts != 1 {
				t.Errorf("the check says %v, %v", report, err)
			}
			r.signal("old", "fail")
			r.wantParked(test.reason)
			r.start("new")
			r.signal("new", "unharmed")
			r.wantResult("new", "unharmed")

			r.deploy(code(test.before))
			r.resume("old")
			r.wantStatus("old", runs.Failed)
		})
	}
}

func TestACheckTellsOfPanicsAndEarlyEnds(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(r.waitingAfter())
	r.start("x")
	r.wantCheck(func(*run, string) (string, error) { return "", errors.New("no") }, `open runs: 1, in conflict: 0
ends: the function would fail with "no", in "x"
removed: the receive "note" is not reached, in "x"
`)
	panics := r.function(func(*run, string) (string, error) { panic("a bug") }, durable.Config{})
	if report, err := panics.Check(t.Context(), r.Reader("flows")); err != nil || report.Conflicts != 1 {
		t.Errorf("the check says %v, %v", report, err)
	}
}

func TestARunThatIsUndoingStaysFailedUnderNewCode(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		refund := func(_ context.Context, a *attempt) error {
			if a.Number == 1 {
				return errors.New("later")
			}
			r.log("refund")
			return nil
		}
		r.deploy(func(run *run, _ string) (string, error) {
			durable.Undo(run, "refund", refund)
			return "", errors.New("sold out")
		})
		r.start("x")
		r.deploy(func(run *run, _ string) (string, error) {
			durable.Undo(run, "refund", refund)
			_ = r.do(run, "ship")
			return "shipped", nil
		})
		r.runFor(time.Minute)
		r.wantEffects("refund")
		r.wantStatus("x", runs.Failed)
	})
}

func TestAnOlderVersionLeavesARunToTheNewer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	older := r.function(r.waitingAfter("removed"), durable.Config{Version: 1})
	newer := r.function(func(run *run, input string) (string, error) {
		r.log("started under " + strconv.Itoa(run.StartVersion()))
		return r.waitingAfter()(run, input)
	}, durable.Config{Version: 2})
	r.workers["flows"] = newer
	r.start("x")
	r.workers["flows"] = older
	r.signal("x", "yes")
	r.wantStatus("x", runs.Waiting)
	r.workers["flows"] = newer
	r.runFor(time.Minute)
	r.wantResult("x", "yes")
	r.wantEffects("started under 2", "last")
	r.wantTidy()
}

// The newer code lacks an undo that the older has registered.
func TestARunInConflictGoesToAWorkerWhoseCodeFits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	charge := func(run *run) error {
		return durable.Do(run, "charge", func(_ context.Context, _ *attempt) error {
			r.log("charge")
			return errors.New("declined")
		}, durable.Attempts(2))
	}
	older := r.function(func(run *run, _ string) (string, error) {
		_ = r.do(run, "reserve", "undo reserve")
		return "", charge(run)
	}, durable.Config{Version: 1})
	newer := r.function(func(run *run, _ string) (string, error) { return "", charge(run) }, durable.Config{Version: 2})
	r.workers["flows"] = older
	r.start("x")
	turns := 0
	r.workers["flows"] = worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		turns++
		if turns < 5 {
			return newer.Handle(ctx, tx)
		}
		return older.Handle(ctx, tx)
	})
	r.runFor(time.Minute)
	r.wantEffects("reserve", "charge", "charge", "undo reserve")
	r.wantStatus("x", runs.Failed)
}

func TestAPanicAfterAStepDoesNotRepeatIt(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			_ = r.do(run, "charge")
			panic("a bug")
		})
		r.start("x")
		r.runFor(time.Second)
		r.wantStatus("x", runs.Running)
		r.deploy(func(run *run, _ string) (string, error) { return "mended", r.do(run, "charge") })
		r.runFor(time.Minute)
		r.wantResult("x", "mended")
		r.wantEffects("charge")
	})
}

func TestUndosAreFoundBehindWhatNewCodeHasPutAhead(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		reserve := func(run *run) error {
			_, err := durable.Loop(run, "items", 0, func(int) (int, bool, error) {
				reserve := func(context.Context, *attempt) (string, error) { return "7", nil }
				shelf, _ := durable.Step(run, "reserve", reserve)
				durable.Undo(run, "release", r.effect("release "+shelf))
				return 0, false, durable.Receive(run, note).Wait()
			})
			return err
		}
		r.deploy(func(run *run, _ string) (string, error) { return "", reserve(run) })
		r.start("cancelled")
		r.start("declined")
		r.workers["callee"] = echo()
		r.deploy(func(run *run, _ string) (string, error) {
			err := durable.Do(run, "charge", func(context.Context, *attempt) error {
				r.log("charge")
				return durable.Fail(402, "declined")
			})
			if err != nil {
				return "", err
			}
			durable.Value(run, "draw", func() int { return 1 })
			answer := durable.Call(run, "ask", "callee", note.New("hello"), note)
			_, raceErr := durable.First(run, "race", answer, durable.Sleep(run, "nap", time.Hour))
			poll := func(int) (int, bool, error) { return 0, true, r.do(run, "poll") }
			_, loopErr := durable.Loop(run, "poll", 0, poll)
			if err := errors.Join(raceErr, loopErr, answer.Wait(), r.do(run, "undo never", "never")); err != nil {
				return "", err
			}
			return "", reserve(run)
		})
		r.cancel("cancelled")
		r.wantEffects("release 7")
		r.wantStatus("cancelled", runs.Cancelled)
		r.signal("declined", "")
		r.wantEffects("charge", "release 7")
		r.wantStatus("declined", runs.Failed)
		r.wantTidy()
	})
}

func TestACheckFindsAConflictBehindNewWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	charge := func(run *run, amount int) (string, error) {
		_ = durable.Do(run, "charge", r.effect("charge"), durable.Input(amount))
		return r.waitingAfter()(run, "")
	}
	r.deploy(func(run *run, _ string) (string, error) { return charge(run, 10) })
	r.start("x")
	r.wantEffects("charge")
	waitFirst := func(amount int) body {
		return func(run *run, _ string) (string, error) {
			answer := durable.Call(run, "screen", "callee", note.New(""), note)
			_, raceErr := durable.First(run, "race", answer, durable.Sleep(run, "patience", time.Hour))
			_, loopErr := durable.Loop(run, "poll", 0, func(int) (int, bool, error) { return 0, true, nil })
			if err := errors.Join(raceErr, loopErr, answer.Wait()); err != nil {
				return "", err
			}
			return charge(run, amount)
		}
	}
	r.wantCheck(waitFirst(10), `open runs: 1, in conflict: 0
new: the call "screen" would be added, in "x"
new: the sleep "patience" would be added, in "x"
new: the loop "poll" would be added, if the new steps return zero values, in "x"
`)
	report, err := r.function(waitFirst(11), durable.Config{}).Check(t.Context(), r.Reader("flows"))
	if err != nil || report.Conflicts != 1 {
		t.Errorf("the check says %v, %v", report, err)
	}
}
