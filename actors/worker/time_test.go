package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/parleytest"
)

// expiring keeps a count below 10 for an hour, and any other for good.
func expiring() *worker.Worker[int] {
	w := onNote(func(_ context.Context, t *turn, text string) error {
		switch text {
		case "renew":
			t.RenewState()
		case "clear":
			t.ClearState()
			t.RenewState()
		default:
			t.State += len(text)
		}
		return nil
	})
	w.StateTTL(func(count int) time.Duration {
		if count < 10 {
			return time.Hour
		}
		return client.Never
	})
	return w
}

func TestATTLFollowsTheState(t *testing.T) {
	r := newRig(t)
	workers := parleytest.Workers{"s": expiring()}
	later := map[string]string{
		"read":    "",
		"changed": "x",
		"renewed": "renew",
		"lasting": "0123456789",
		"cleared": "clear",
	}
	for group := range later {
		r.post(group, "x")
	}
	r.RunFor(30*time.Minute, workers)
	for group, text := range later {
		r.post(group, text)
	}
	r.post("never there", "renew")
	left := func() (groups []string) {
		for found, err := range client.StatesOf[int](r.Reader("s")).List(t.Context()) {
			r.check(err)
			groups = append(groups, found.Group)
		}
		return groups
	}

	r.RunFor(30*time.Minute-1, workers)
	r.want("[changed lasting read renewed]", left())
	r.RunFor(1, workers)
	r.want("[changed lasting renewed] 2 1", left(), r.state("changed"), r.state("renewed"))
	r.RunFor(30*time.Minute, workers)
	r.want("[lasting]", left())
	r.post("changed", "x")
	r.Drain(workers)
	r.want("1 []", r.state("changed"), r.Failures())
}

func TestARerunNoticesAnotherTTL(t *testing.T) {
	r := newRig(t)
	r.post("g", "x", "renew")
	r.drain(expiring())
	renewal := r.Turns("s")[1]
	r.want("[]", renewal.Rerun(t.Context(), expiring()).Differences)
	idle := onNote(func(context.Context, *turn, string) error { return nil })
	r.want("1", len(renewal.Rerun(t.Context(), idle).Differences))
}

func TestTimersAndPostsAtAMoment(t *testing.T) {
	r := newRig(t)
	moment := time.Date(2030, time.March, 1, 9, 0, 0, 0, time.FixedZone("", 3600))
	w := onNote(func(_ context.Context, t *turn, _ string) error {
		t.SetTimerAt("due", moment)
		t.SetTimerAt("past", time.Time{})
		t.Begin("callee").SetTimerAt(moment.Add(time.Hour))
		t.Post("s", client.Text("later", ""), client.At(moment.Add(2*time.Hour)))
		return nil
	})
	var seen []string
	w.OnOther(func(_ context.Context, t *turn) error {
		seen = append(seen, t.Now().Format("Jan 2 15:04,"))
		return nil
	})
	r.post("g", "")
	r.RunUntil(moment.AddDate(0, 0, 1), parleytest.Workers{"s": w})
	r.want("[Jan 1 12:00, Mar 1 08:00, Mar 1 09:00, Mar 1 10:00,]", seen)
	r.want("[]", r.Turns("s")[0].Rerun(t.Context(), w).Differences)
}

func TestOnlyAScheduleGivesATick(t *testing.T) {
	r := newRig(t, messages.Catalog{Schedules: map[string]messages.Schedule{
		"daily": {Cron: "0 9 * * *", Zone: "Asia/Tokyo", To: "s", Type: string(note)},
	}})
	var seen []any
	r.Post("s", note.New("").WithHeader(messages.HeaderScheduled, "2030-01-01T00:00:00Z"))
	r.Advance(20 * time.Hour)
	r.drain(onNote(func(_ context.Context, t *turn, _ string) error {
		tick, scheduled := t.Tick()
		seen = append(seen, tick.Format(time.RFC3339), scheduled)
		return nil
	}))
	r.want("[0001-01-01T00:00:00Z false 2030-01-02T09:00:00+09:00 true]", seen)
}

func TestABestEffortReplyLeavesNoDeadLetter(t *testing.T) {
	r := newRig(t)
	r.Do("caller", func(ops *client.Ops) { ops.Begin("s", client.Handle("h")).Send(note.New("")) })
	r.drain(onNote(func(_ context.Context, t *turn, _ string) error {
		t.Reply(note.New("progress"), client.BestEffort()).Send(note.New("result"))
		t.Multicast([]string{t.Message.Handle}, note.New("progress"), client.BestEffort())
		return nil
	}))
	r.Do("caller", func(ops *client.Ops) { ops.On("h").End() })
	r.want("1", r.Status("caller").DeadLetters)
}

func TestAVersionThatNeverHoldsFailsTheTurn(t *testing.T) {
	r := newRig(t)
	r.Do("s", func(ops *client.Ops) { ops.SetState(1, client.Group("taken")) })
	r.post("g", "")
	r.drain(onNote(func(_ context.Context, t *turn, _ string) error {
		t.SetState(2, client.Group("taken"), client.IfVersion(0))
		return nil
	}))
	r.want("1 1", len(r.Failures()), r.state("taken"))
}
