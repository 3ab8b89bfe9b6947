package durable_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/parleytest"
)

func TestAnyNATSClientStartsSignalsAndAwaits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stop := r.Serve("flows", r.deploy(r.waitingAfter("first")))
	conn := r.Connect()
	send := func(subject, group, messageType, payload string) string {
		header := nats.Header{messages.HeaderGroup: {group}}
		if messageType != "" {
			header.Set(messages.HeaderType, messageType)
		}
		reply, err := conn.RequestMsg(&nats.Msg{Subject: subject, Header: header, Data: []byte(payload)}, time.Minute)
		r.must(err)
		return reply.Header.Get(messages.HeaderType) + " " + string(reply.Data)
	}
	send("parley.main.post.flows", "x", "", `"input"`)
	for _, test := range []struct{ group, messageType, payload, want string }{
		{"x", "note", "plain text", "accepted "},
		{"x", "await", "", `result "plain text"`},
		{"x", "start", `"again"`, `result "plain text"`},
		{"x", "note", "late", `"code":410`},
		{"x", "cancel", "", `"code":410`},
		{"none", "await", "", `"code":404`},
		{"y", "start", "7", `"code":400`},
		{"y", "cancel", "changed my mind", "accepted "},
		{"y", "start", `"fits"`, `"code":499,"description":"the run is cancelled: changed my mind"`},
	} {
		got := send("parley.main.call.flows", test.group, test.messageType, test.payload)
		if !strings.Contains(got, test.want) {
			t.Errorf("%s to %s got %s, want %s", test.messageType, test.group, got, test.want)
		}
	}
	stop()
	r.drain()
	r.wantEffects("first", "last")
	r.wantTidy()
}

func TestServiceRunsAndAwaits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Serve("flows", r.deploy(func(run *run, input string) (string, error) {
		if input == "" {
			return "", durable.Fail(422, "it is empty")
		}
		text, err := durable.Receive(run, note).Get()
		return input + text, errors.Join(err, r.do(run, "a", "b"))
	}))
	ctx := t.Context()
	caller := r.Client("anyone")
	r.must(flows.Signal(ctx, caller, "x", note.New("b")))
	if got, err := flows.Run(ctx, caller, "x", "a"); got != "ab" {
		t.Errorf("Run gave %q, %v", got, err)
	}
	r.must(flows.Start(ctx, caller, "y", ""))
	if _, err := flows.Await(ctx, caller, "y"); durable.Code(err) != 422 || err.Error() != "it is empty" {
		t.Errorf("Await gave %v", err)
	}
	if err := flows.Start(ctx, caller, "", "a"); !errors.Is(err, messages.BadRequest) {
		t.Errorf("a start without a name gave %v", err)
	}
}

func TestAStartThatDoesNotDecodeIsADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(r.waitingAfter())
	r.post("x", client.Type[int](runs.TypeStart).New(7))
	r.drain()
	r.wantStatus("x", "")
	if dead := r.Status("flows").DeadLetters; dead != 1 {
		t.Errorf("there are %d dead letters", dead)
	}
}

func TestARunOutlastsTheCallerThatStartedIt(t *testing.T) {
	inEachMode(t, func(_ *testing.T, r *rig) {
		r.deploy(func(run *run, _ string) (string, error) {
			_ = durable.Do(run, "slow", func(ctx context.Context, _ *attempt) error {
				_, err := r.Client("caller").Do(ctx, func(ops *client.Ops) { ops.On("start").Fail(1, "I give up") })
				return err
			})
			return "done", r.do(run, "a", "b")
		})
		r.Do("caller", func(ops *client.Ops) {
			ops.Begin("flows", client.ToGroup("x"), client.Handle("start")).Send(flows.StartMessage(""))
		})
		r.drain()
		r.wantResult("x", "done")
		r.wantTidy()
	})
}

func TestCallersAreBoundedAndAllAnswered(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.options = []worker.Option{worker.MaxMessages(2000)}
	r.deploy(r.waitingAfter())
	r.start("x")
	r.Do("caller", func(ops *client.Ops) {
		for range messages.MaxRunCallers + 1 {
			ops.Begin("flows", client.ToGroup("x"), client.Group("all")).Send(client.Content{Type: runs.TypeAwait})
		}
	})
	// A copy of this result for each would not fit in a commit.
	r.signal("x", strings.Repeat("long", 2<<10))
	types := map[string]int{}
	r.Drain(parleytest.Workers{"caller": worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		for _, message := range tx.Delivery.Messages {
			types[message.Type]++
		}
		return nil
	})}, r.options...)
	if types[runs.TypeResult] != messages.MaxRunCallers || types[messages.TypeError] != 1 {
		t.Errorf("the callers got %v", types)
	}
	r.wantTidy()
}

func TestRunsAreFoundByStatusAndProgress(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	indexes := map[string]string{"status": "/status", "stage": "/progress/stage"}
	catalog := messages.Catalog{Services: map[string]messages.Service{"flows": {Indexes: indexes}}}
	_, err := r.Admin().Apply(t.Context(), messages.Apply{Catalog: catalog})
	r.must(err)
	r.deploy(func(run *run, input string) (string, error) {
		run.SetProgress(map[string]string{"stage": "approval"})
		return r.waitingAfter()(run, input)
	})
	r.start("open")
	r.start("over")
	r.signal("over", "")
	var found []string
	states := client.StatesOf[runs.State](r.Reader("flows"))
	filters := []client.Filter{client.Where("status", runs.Waiting), client.Where("stage", "approval")}
	for group, err := range states.List(t.Context(), filters...) {
		r.must(err)
		found = append(found, group.Group)
	}
	if len(found) != 1 || found[0] != "open" {
		t.Errorf("found %q", found)
	}
}

// The call's timeout goes ahead of its start. If another start took over, the first step would get another key.
func TestAStepKeepsItsKeyIfTheCallThatStartedItTimesOut(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		keys := map[string]bool{}
		f := r.deploy(func(run *run, _ string) (string, error) {
			return "paid", durable.Do(run, "charge", func(_ context.Context, a *attempt) error {
				r.log("charge")
				keys[a.Key] = true
				return nil
			})
		})
		header := nats.Header{messages.HeaderGroup: {"x"}}
		conn := r.Connect()
		r.must(conn.PublishMsg(&nats.Msg{Subject: "parley.main.call.flows", Reply: nats.NewInbox(), Header: header}))
		r.must(conn.Flush())
		r.loseTurn(f)
		r.post("x", flows.StartMessage(""))
		r.Advance(time.Minute)
		r.runFor(time.Minute)
		r.wantResult("x", "paid")
		if len(keys) != 1 {
			t.Errorf("the charge had the keys %v", keys)
		}
		r.wantTidy()
	})
}

func TestEachEarlySignalIsKeptForTheWholeTime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.deploy(r.waitingAfter())
	r.post("x", client.Content{Type: "other"})
	r.runFor(durable.DefaultKeep - time.Minute)
	r.signal("x", "early")
	r.runFor(time.Hour)
	r.start("x")
	r.wantResult("x", "early")
}
