package durable_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

func TestCallsGiveAnswersAndErrors(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.workers["callee"] = echo()
		r.deploy(func(run *run, _ string) (string, error) {
			var outcomes []string
			for _, text := range []string{"hello", "fail", "end", "other"} {
				answer, err := durable.Call(run, text, "callee", note.New(text), note, durable.Timeout(time.Hour)).Get()
				outcomes = append(outcomes, fmt.Sprint(answer, durable.Code(err)))
			}
			ended := client.Type[struct{}](messages.TypeEnd)
			return strings.Join(outcomes, " "), durable.Call(run, "ack", "callee", note.New("end"), ended).Wait()
		})
		r.start("x")
		r.wantResult("x", "hello0 402 502 502")
		r.wantTidy()
	})
}

func TestAFanOutJoinsInOrder(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.workers["children"] = r.function(func(run *run, input string) (string, error) {
			number, _ := strconv.Atoi(input)
			return input, durable.Sleep(run, "work", time.Duration(5-number)*time.Minute).Wait()
		}, durable.Config{})
		r.deploy(func(run *run, _ string) (string, error) {
			var parts []*durable.Future[string]
			for i := range 5 {
				parts = append(parts, children.Call(run, "part", strconv.Itoa(i)))
			}
			results, err := durable.All(parts...)
			return strings.Join(results, ""), err
		})
		r.start("x")
		r.runFor(5 * time.Minute)
		r.wantResult("x", "01234")
		r.wantTidy()
	})
}

func TestSignalsAreKeptInOrderAndALoserTakesNone(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (got string, err error) {
			for !strings.HasSuffix(got, ".") {
				next := durable.Receive(run, note)
				winner, err := durable.First(run, "note or nap", next, durable.Sleep(run, "nap", time.Hour))
				if err != nil {
					return "", err
				}
				text := "z"
				if winner == next {
					text, _ = next.Get()
				}
				got += text
			}
			return got, nil
		})
		r.signal("x", "a")
		r.wantStatus("x", runs.Pending)
		r.post("x", client.Text(string(note), "b"))
		r.start("x")
		r.runFor(2 * time.Hour)
		r.signal("x", ".")
		r.signal("x", "too late")
		r.wantResult("x", "abzz.")
		r.wantTidy()
	})
}

func TestARaceIsWonByWhatCameFirst(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			approval := durable.Receive(run, note)
			winner, err := durable.First(run, "race", approval, durable.Sleep(run, "deadline", time.Hour))
			if err != nil {
				return "", err
			}
			return strconv.FormatBool(winner == approval), r.do(run, "after")
		})
		r.start("early")
		r.start("late")
		// No worker runs meanwhile, so each finds both.
		r.post("early", note.New(""))
		r.Advance(time.Hour)
		r.post("late", note.New(""))
		r.drain()
		r.wantResult("early", "true")
		r.wantResult("late", "false")
		r.wantTidy()
	})
}

func TestALosingCallIsNoDeadLetter(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			race := func() error {
				slow := durable.Call(run, "slow", "callee", note.New("answer"), note, durable.Timeout(time.Hour))
				_, err := durable.First(run, "race", slow, durable.Sleep(run, "patience", time.Minute))
				return err
			}
			_, _ = durable.Loop(run, "once", 0, func(int) (int, bool, error) { return 0, false, race() })
			return "gave up", race()
		})
		r.start("x")
		r.runFor(durable.DefaultKeep / 2)
		r.wantResult("x", "gave up")
		r.workers["callee"] = echo()
		r.drain()
		r.wantTidy()
	})
}

func TestATimeoutOrACancelOfACallCancelsTheChild(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.workers["children"] = r.function(func(run *run, input string) (string, error) {
			_ = r.do(run, "undo "+input)
			return durable.Receive(run, note).Get()
		}, durable.Config{})
		r.deploy(func(run *run, _ string) (string, error) {
			left := children.Call(run, "left", "left")
			timedOut := children.Call(run, "timed", "timed", durable.Timeout(time.Minute)).Wait()
			_ = durable.Sleep(run, "pause", time.Minute).Wait()
			left.Cancel()
			return fmt.Sprint(durable.Code(timedOut), durable.Code(left.Wait())), nil
		})
		r.start("x")
		r.runFor(time.Hour)
		r.wantResult("x", "504 499")
		r.wantEffects("undo timed", "undo left")
		r.wantTidy()
	})
}

func TestAnAnswerInTimeCountsThoughTheWorkerComesLate(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		f := r.deploy(func(run *run, _ string) (string, error) {
			return durable.Call(run, "ask", "callee", note.New("in time"), note, durable.Timeout(time.Minute)).Get()
		})
		r.start("x")
		delete(r.workers, "flows")
		r.workers["callee"] = echo()
		r.runFor(time.Hour)
		r.workers["flows"] = f
		r.drain()
		r.wantResult("x", "in time")
		r.wantTidy()
	})
}

func TestALoopStaysTheSameSize(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			run.SetProgress("before")
			return durable.Loop(run, "collect", "", func(got string) (string, bool, error) {
				durable.Sleep(run, "left over", time.Hour)
				text, err := durable.Receive(run, note).Get()
				if err != nil {
					return "", false, err
				}
				_, err = durable.Loop(run, "inner", 0, func(n int) (int, bool, error) {
					return n + 1, n < 1, r.do(run, "work", "undo work")
				})
				run.SetProgress(text)
				return got + text, text != ".", err
			})
		})
		for _, early := range []string{"a", "b", "c"} {
			r.signal("x", early)
		}
		r.start("x")
		size := r.records()
		for range 5 {
			r.signal("x", "d")
		}
		r.post("x", client.Text("other", "wakes it"))
		r.drain()
		if got := r.records(); got != size+1 || size != 5 || string(r.state("x").Progress) != `"d"` {
			t.Errorf("it had %d records, and now has %d and the progress %s", size, got, r.state("x").Progress)
		}
		r.signal("x", ".")
		r.wantResult("x", "abcddddd.")
		if len(r.effects) != 18 {
			t.Errorf("nine rounds had the effects %q", r.effects)
		}
		r.wantTidy()
	})
}

func TestASignalThatDoesNotDecodeIsAnError(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			bad := durable.Receive(run, note).Wait()
			good, err := durable.Receive(run, note).Get()
			return fmt.Sprint(durable.Code(bad), good), err
		})
		r.post("x", client.Type[int](note).New(7))
		r.start("x")
		r.signal("x", " then good")
		r.wantResult("x", "400 then good")
	})
}
