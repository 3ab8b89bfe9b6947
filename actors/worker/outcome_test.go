package worker_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
)

func TestAfterHasThePositionAndFinallyAlsoTheResults(t *testing.T) {
	r := newRig(t)
	r.post("g", "after", "both")
	var told []string
	r.drain(onNote(func(_ context.Context, t *turn, asks string) error {
		t.Post("callee", note.New(""))
		t.After(func(position uint64, err error) { told = append(told, fmt.Sprint(position > 0, err)) })
		if asks == "both" {
			t.Finally(func(reply messages.Reply, _ error) { told = append(told, reply.Results[0].Dialog) })
		}
		return nil
	}))
	r.want("[true <nil> true <nil> "+r.Receive("callee")[1].Dialog+"]", told)
}

func TestRunningAgainCountsNoAttemptUntilItKeepsHappening(t *testing.T) {
	r := newRig(t, oneAttempt)
	r.post("brief", "")
	r.post("endless", "")
	runs := map[string]int{}
	r.drain(onNote(func(_ context.Context, t *turn, _ string) error {
		runs[t.Group()]++
		t.State++
		if t.Group() == "endless" || runs["brief"] < 3 {
			return errors.Join(worker.ErrRunAgain, errors.New("the connection broke"))
		}
		return nil
	}), quiet)
	r.want("3 9 1 1", runs["brief"], runs["endless"], r.state("brief"), len(r.Failures()))
}
