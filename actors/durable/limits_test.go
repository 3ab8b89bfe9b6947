package durable_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
)

var (
	limits = messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	// largest is a text whose JSON is as long as a run's value may be.
	largest = strings.Repeat("x", limits.RunValueBytes()-len(`""`))
	deepest = messages.JSON(strings.Repeat("[", messages.MaxDepth) + strings.Repeat("]", messages.MaxDepth))
)

func TestValuesThatAreAllAtTheirLimitFit(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.deploy(func(run *run, input string) (string, error) {
			run.SetProgress(largest[:messages.MaxRunProgressBytes-len(`""`)])
			return durable.Step(run, "copy", func(_ context.Context, a *attempt) (string, error) {
				r.log("copy")
				a.Post("callee", note.New(input+input))
				return input, nil
			})
		})
		r.Do("caller", func(ops *client.Ops) {
			ops.Begin("flows", client.ToGroup("x")).Send(flows.StartMessage(largest))
		})
		r.drain()
		r.wantEffects("copy")
		if result := r.state("x").Result; len(result) != len(largest)+len(`""`) || r.Failures() != nil {
			t.Errorf("the result has %d bytes, after %v", len(result), r.Failures())
		}
	})
}

func TestAValueThatCannotBeRecordedParksTheRunAtOnce(t *testing.T) {
	t.Parallel()
	returning := func(result any) body {
		return func(run *run, _ string) (string, error) {
			_, err := durable.Step(run, "fetch", func(context.Context, *attempt) (any, error) { return result, nil })
			return "", err
		}
	}
	for reason, code := range map[string]body{
		`the result of the step "fetch": it is 1048577 bytes long`: returning(largest + "x"),
		"nested more than": returning(json.RawMessage(deepest)),
		"not valid JSON":   returning(json.RawMessage("\"\xff\"")),
		"the run's result": func(*run, string) (string, error) { return largest + "x", nil },
		"the progress": func(run *run, _ string) (string, error) {
			run.SetProgress(largest[:messages.MaxRunProgressBytes])
			return "", nil
		},
	} {
		t.Run(reason, func(t *testing.T) {
			r := newRig(t)
			r.deploy(code)
			r.start("x")
			r.wantParked(reason)
		})
	}
}

func TestAMessageThatCannotBeRecordedDoesNotHoldUpTheRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(r.waitingAfter())
	r.post("x", flows.StartMessage(largest+largest))
	r.start("x")
	r.post("x", note.New(largest+largest))
	r.post("x", client.Content{Type: string(note), Body: messages.Body{JSON: deepest}})
	// It is six times as long in JSON.
	r.post("x", client.Text(string(note), strings.Repeat("\x01", limits.BodyBytes()/4)))
	r.post("x", client.Content{Type: "odd", Body: messages.Body{JSON: messages.JSON(`"\ud83d"`)}})
	r.Do("caller", func(ops *client.Ops) {
		caller := ops.Begin("flows", client.ToGroup("x"))
		caller.Send(client.Content{Type: runs.TypeAwait}).Send(note.New(largest + "x"))
	})
	r.drain()
	r.deploy(r.waitingAfter())
	r.signal("x", "small")
	r.wantResult("x", "small")
	if dead := r.Status("flows").DeadLetters; dead != 4 || r.Failures() != nil {
		t.Errorf("there are %d dead letters, after %v", dead, r.Failures())
	}
	if got := r.Receive("caller"); len(got) != 1 || !strings.Contains(string(got[0].Bytes()), `"code":413`) {
		t.Errorf("the caller got %+v", got)
	}
}

func TestAnAnswerThatCannotBeRecordedFailsItsCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.workers["callee"] = echo()
	r.deploy(func(run *run, _ string) (string, error) {
		return durable.Call(run, "ask", "callee", note.New(largest+"x"), note).Get()
	})
	r.start("x")
	if failure := r.wantStatus("x", runs.Failed).Error; failure.Code != runs.CodeTooLarge || failure.Step != "ask" {
		t.Errorf("it has failed with %+v", failure)
	}
	r.wantTidy()
}

func TestAStepWhosePostIsRefusedParksItsRunAtOnce(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		notifying := func(service string) body {
			return func(run *run, _ string) (string, error) {
				return "sent", durable.Do(run, "notify", func(_ context.Context, a *attempt) error {
					r.log("notify")
					a.Post(service, note.New(""))
					return nil
				})
			}
		}
		r.deploy(notifying("misspelt"))
		r.post("x", flows.StartMessage(""))
		// A turn that has several messages is otherwise run again with fewer.
		r.post("x", note.New("early"))
		r.runFor(time.Hour)
		r.wantEffects("notify")
		r.wantParked(`step "notify"`, "unknown_service", "misspelt")

		r.deploy(notifying("callee"))
		r.resume("x")
		r.wantEffects("notify")
		r.wantResult("x", "sent")
	})
}

func TestARefusalOfWhatFollowsAStepDoesNotKeepRepeatingIt(t *testing.T) {
	t.Parallel()
	t.Run("a call", func(t *testing.T) {
		r := newRig(t)
		r.deploy(func(run *run, _ string) (string, error) {
			err := r.do(run, "charge")
			asked := durable.Call(run, "ask", "callee", note.New(""), note, durable.Dialog(client.Contract("misspelt")))
			return "", errors.Join(err, asked.Wait())
		})
		r.start("x")
		r.runFor(time.Hour)
		r.wantEffects("charge")
		r.wantParked("misspelt")
	})
	t.Run("the result", func(t *testing.T) {
		r := newRig(t)
		code := func(run *run, _ string) (string, error) { return "", r.do(run, "charge") }
		r.workers["flows"] = r.function(code, durable.Config{ResultType: messages.TypeTimer})
		r.Do("caller", func(ops *client.Ops) { ops.Begin("flows", client.ToGroup("x")).Send(flows.StartMessage("")) })
		r.runFor(time.Hour)
		// The first commit is lost, and the second holds the step alone.
		r.wantEffects("charge", "charge")
		r.wantParked(messages.TypeTimer)
	})
}
