package client_test

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func TestCleanUpGoesStepByStep(t *testing.T) {
	r := newRig(t)
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) {
		for i := range 5 {
			ops.Begin("b").Send(client.Text("", ""))
			ops.SetState(i, client.Group(fmt.Sprint("old-", i)))
		}
	})
	r.check(err)
	total := func(steps []*messages.Affected, err error) (count int) {
		r.check(err)
		for _, step := range steps {
			count += step.Count
		}
		return count
	}
	step := messages.Page{Limit: 2}
	end := messages.EndDialogs{DialogsQuery: messages.DialogsQuery{Service: "b", Page: step}, All: true}
	remove := messages.RemoveGroups{GroupFilter: messages.GroupFilter{Service: "a", Prefix: "old-"}, Page: step}
	ended := total(collect(client.Pages(r.ctx, r.admin.End, end)))
	removed := total(collect(client.Pages(r.ctx, r.admin.Remove, remove)))
	if ended != 5 || removed != 5 {
		t.Errorf("ended %d and removed %d; want 5 each", ended, removed)
	}
}

func TestAScheduleIsPausedResumedAndFiredOnce(t *testing.T) {
	r := newRig(t)
	schedules := map[string]messages.Schedule{"s": {Every: messages.MaxDuration / 100, To: "a"}}
	_, err := r.admin.Apply(r.ctx, messages.Apply{Catalog: messages.Catalog{Schedules: schedules}})
	r.check(err)
	paused := func(_ *messages.Affected, err error) bool {
		r.check(err)
		listed, err := r.admin.Schedules(r.ctx, messages.SchedulesQuery{})
		r.check(err)
		return listed.Schedules[0].Paused
	}
	choice := messages.ScheduleChoice{Name: "s"}
	if !paused(r.admin.PauseSchedule(r.ctx, choice)) || paused(r.admin.ResumeSchedule(r.ctx, choice)) {
		t.Error("the schedule is not paused and then resumed")
	}

	var sent atomic.Int32
	unsure := client.NewAdmin(r.conn, r.relay(func(request *nats.Msg, pass func() []byte) {
		sent.Add(1)
		pass()
		_ = request.RespondMsg(&nats.Msg{
			Header: nats.Header{messages.HeaderErrorCode: {"500"}},
			Data:   []byte(`{"error":{"code":"internal","message":""}}`),
		})
	}))
	_, fireErr := unsure.FireSchedule(r.ctx, messages.ScheduleFire{Name: "s"})
	_, endErr := unsure.End(r.ctx, messages.EndDialogs{DialogsQuery: messages.DialogsQuery{Service: "b"}, All: true})
	all := messages.GroupFilter{Service: "b", All: true}
	_, removeErr := unsure.Remove(r.ctx, messages.RemoveGroups{GroupFilter: all})
	for _, err := range []error{fireErr, endErr, removeErr} {
		if !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("a command whose answer is lost gives %v", err)
		}
	}
	if posted := r.status().Messages; posted != 1 || sent.Load() != 3 {
		t.Errorf("%d messages after %d requests; want 1 after 3", posted, sent.Load())
	}
}
