package durable_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

func TestARunStartsOnceAndIsKeptForItsTime(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, input string) (string, error) { return input, r.do(run, "a", "b", "a") })
		r.post("x", flows.StartMessage("first"))
		r.start("x")
		r.start("x")
		r.wantEffects("a", "b", "a")
		r.wantResult("x", "first")
		r.wantTidy()

		r.runFor(durable.DefaultKeep)
		r.wantStatus("x", "")
		r.start("x")
		r.wantEffects("a", "b", "a")
	})
}

func TestEachStepTakesOneCommitAndIsOnDiskBeforeTheNext(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(func(run *run, _ string) (string, error) {
		for range 3 {
			_ = durable.Do(run, "look", func(context.Context, *attempt) error {
				r.log(strconv.Itoa(r.records()))
				return nil
			})
		}
		return "", nil
	})
	r.post("x", flows.StartMessage(""))
	if turns := r.drain(); turns != 3 {
		t.Errorf("three steps took %d turns", turns)
	}
	r.wantEffects("0", "2", "3")
}

func TestKeysAreTheSameAtEachAttemptAndOtherwiseDiffer(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		uses := map[string]int{}
		use := func(_ context.Context, a *attempt) error {
			uses[a.Key]++
			if a.Number == 1 {
				return errors.New("once more")
			}
			return nil
		}
		r.deploy(func(run *run, _ string) (string, error) {
			durable.Undo(run, "use", use)
			_ = durable.Do(run, "use", use)
			_ = durable.Do(run, "use", use)
			_, _ = durable.Loop(run, "rounds", 1, func(round int) (int, bool, error) {
				return round + 1, round < 2, durable.Do(run, "use", use)
			})
			return "", errors.New("undo it")
		})
		r.start("x")
		r.start("y")
		r.runFor(durable.DefaultKeep + time.Hour)
		r.start("x")
		r.runFor(time.Hour)
		for key, count := range uses {
			if count != 2 || len(key) != 32 || len(uses) != 15 {
				t.Fatalf("three runs of five steps have used the keys %v", uses)
			}
		}
	})
}

func TestRetriesFollowTheirPolicy(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		began := r.Now()
		r.deploy(func(run *run, _ string) (string, error) {
			return "", durable.Do(run, "flaky", func(_ context.Context, a *attempt) error {
				r.log(a.Now().Sub(began).String())
				switch a.Number {
				case 2:
					panic("a bug")
				case 4:
					return durable.RetryAfter(time.Minute, errors.New("slow down"))
				}
				return fmt.Errorf("attempt %d", a.Number)
			}, durable.Attempts(5), durable.Backoff(time.Second, 3*time.Second))
		})
		r.start("x")
		if state := r.wantStatus("x", runs.Waiting); fmt.Sprint(state.Waiting) != "[flaky]" {
			t.Errorf("it waits for %q", state.Waiting)
		}
		r.signal("x", "this must not hurry it")
		r.runFor(time.Hour)
		r.wantEffects("0s", "1s", "3s", "6s", "1m6s")
		if got := r.wantStatus("x", runs.Failed).Error.Error(); got != "flaky: attempt 5" {
			t.Errorf("it has failed with %q", got)
		}
		if step := r.steps("x")[1]; step.Attempts != 5 || len(step.Failures) != 5 || step.Status != runs.Failed {
			t.Errorf("the step is %+v", step)
		}
		r.wantTidy()
	})
}

func TestAStepThatKeepsFailingDoesNotGrow(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			return "", durable.Do(run, "down", func(context.Context, *attempt) error { return errors.New("down") },
				durable.Backoff(time.Second, time.Second))
		})
		r.start("x")
		r.runFor(29 * time.Second)
		if step := r.steps("x")[1]; step.Attempts != 30 || r.records() != 12 {
			t.Errorf("%d records tell of %d attempts", r.records(), step.Attempts)
		}
	})
}

func TestFailEndsTheRetriesAndTimeoutEndsAnAttempt(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			declined := durable.Do(run, "charge", func(context.Context, *attempt) error {
				return fmt.Errorf("the bank: %w", durable.Fail(402, "declined"))
			})
			hung := durable.Do(run, "hang", func(ctx context.Context, _ *attempt) error {
				<-ctx.Done()
				return ctx.Err()
			}, durable.Timeout(time.Millisecond), durable.Attempts(1))
			return fmt.Sprint(durable.Code(declined), " ", declined, ", ", durable.Code(hung)), nil
		})
		r.start("x")
		r.wantResult("x", "402 charge: the bank: declined, 504")
	})
}

func TestAStepsPostsAndKeysCommitOnlyWithItsResult(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		stock := client.Key[int]{Name: "stock", TTL: time.Hour, Global: true}
		r.deploy(func(run *run, _ string) (string, error) {
			left, err := durable.Step(run, "take", func(ctx context.Context, a *attempt) (int, error) {
				a.Post("callee", note.New(strconv.Itoa(a.Number)))
				left, err := stock.Increment(ctx, a, -1)
				if a.Number < 3 {
					return 0, errors.New("not yet")
				}
				return left, err
			})
			return strconv.Itoa(left), err
		})
		r.start("x")
		r.runFor(time.Minute)
		r.wantResult("x", "-1")
		if posts := r.Receive("callee"); len(posts) != 1 || string(posts[0].Bytes()) != `"3"` {
			t.Errorf("the callee got %+v", posts)
		}
		if left, _, err := stock.TryGetValue(t.Context(), r.Client("caller")); left != -1 {
			t.Errorf("the key has %d, %v", left, err)
		}
	})
}

func TestValuesAndProgressAreRecorded(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		drawn := 0
		r.deploy(func(run *run, _ string) (string, error) {
			number := durable.Value(run, "draw", func() int { drawn++; return drawn })
			began := durable.Now(run, "began")
			run.SetProgress(map[string]string{"stage": "resting"})
			err := durable.SleepUntil(run, "rest", began.Add(time.Hour)).Wait()
			return fmt.Sprint(number, durable.Now(run, "ended").Sub(run.StartedAt())), err
		})
		r.start("x")
		if progress := string(r.wantStatus("x", runs.Waiting).Progress); progress != `{"stage":"resting"}` {
			t.Errorf("the progress is %s", progress)
		}
		r.runFor(time.Hour)
		r.wantResult("x", "1 1h0m0s")
	})
}

func TestMisuseParksTheRunAndNamesTheCause(t *testing.T) {
	t.Parallel()
	nothing := func(context.Context, *attempt) error { return nil }
	for reason, code := range map[string]func(*run) error{
		"needs a name": func(run *run) error { return durable.Do(run, "", nothing) },
		"Attempts must be 1 or more": func(run *run) error {
			return durable.Do(run, "a", nothing, durable.Attempts(0))
		},
		"are not signals": func(run *run) error { return durable.Receive(run, client.Type[int]("cancel")).Wait() },
		"a step has used its Run": func(run *run) error {
			return durable.Do(run, "a", func(context.Context, *attempt) error { return durable.Do(run, "b", nothing) })
		},
		"the operation set_state": func(run *run) error {
			return durable.Do(run, "a", func(_ context.Context, a *attempt) error { a.SetState(1); return nil })
		},
		"encode the result": func(run *run) error {
			_, err := durable.Step(run, "a", func(context.Context, *attempt) (func(), error) { return func() {}, nil })
			return err
		},
		"after its round": func(run *run) error {
			var kept *durable.Future[struct{}]
			_, _ = durable.Loop(run, "once", 0, func(int) (int, bool, error) {
				kept = durable.Sleep(run, "nap", time.Hour)
				return 0, false, nil
			})
			return kept.Wait()
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			r.deploy(func(run *run, _ string) (string, error) { return "", code(run) })
			r.start("x")
			r.wantParked(reason)
		})
	}
}

// Each step's first try is lost with its turn. Over the run that is more often than max_attempts allows a message.
func TestLostTurnsDoNotAddUpOverALongRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := r.deploy(func(run *run, _ string) (string, error) {
		for range 25 {
			_ = r.do(run, "step")
		}
		return "all", nil
	})
	loses := false
	r.workers["flows"] = worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		err := f.Handle(ctx, tx)
		loses = !loses
		if loses {
			return errors.New("the worker dies")
		}
		return err
	})
	r.start("x")
	r.runFor(time.Minute)
	r.wantResult("x", "all")
}
