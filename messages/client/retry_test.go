package client_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var counter = client.Key[int]{Name: "count", TTL: time.Hour}

func TestAChangeWhoseReplyIsLostHappensOnce(t *testing.T) {
	r := newRig(t)
	var seen atomic.Int32
	lossy := r.relay(func(request *nats.Msg, pass func() []byte) {
		answer := pass()
		switch {
		case !strings.Contains(request.Subject, ".state."):
		case seen.Add(1) == 1:
			return
		case seen.Load() == 2:
			answer = []byte(`{"error":{"code":"internal","message":"lost"}}`)
		}
		_ = request.Respond(answer)
	})
	sum, err := counter.Increment(r.ctx, client.New(r.conn, "a", lossy), 1)
	if err != nil || sum != 1 || seen.Load() != 3 {
		t.Fatalf("the sum is %d after %d attempts (%v); want 1 after 3", sum, seen.Load(), err)
	}
}

func TestConcurrentChangesRideOutRestarts(t *testing.T) {
	const callers, each = 50, 40
	r := newRig(t)
	a := client.New(r.conn, "a")
	progress := make(chan int, callers*each)
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for range each {
				sum, err := counter.Increment(r.ctx, a, 1)
				progress <- sum
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	for range 3 {
		for range callers * each / 8 {
			<-progress
		}
		r.check(r.broker.Stop())
		r.start()
	}
	r.check(group.Wait())
	if sum, _, err := counter.TryGetValue(r.ctx, a); err != nil || sum != callers*each {
		t.Errorf("the sum is %d (%v); want %d", sum, err, callers*each)
	}
	if remembered := r.status().RememberedIDs; remembered > callers {
		t.Errorf("the broker remembers %d ids for %d callers", remembered, callers)
	}
}

func TestAWaitingReceiveNoticesANewBroker(t *testing.T) {
	r := newRig(t)
	r.post("b", "hello")
	// The relay keeps the connection up, swallows the first receive as a killed broker would, and
	// gives a new epoch from then on.
	var epoch atomic.Uint64
	epoch.Store(1)
	var receives atomic.Int32
	killed := r.relay(func(request *nats.Msg, pass func() []byte) {
		switch {
		case len(request.Data) == 0:
			probed, _ := messages.Encode(messages.BatchReply{Epoch: epoch.Load()})
			_ = request.Respond(probed)
		case receives.Add(1) == 1:
			epoch.Add(1)
		default:
			_ = request.Respond(pass())
		}
	})
	// The rig's context ends before the client would give up on a wait this long.
	deliveries, err := client.New(r.conn, "b", killed).Receive(r.ctx, messages.Receive{Wait: messages.MaxWait})
	if err != nil || len(deliveries) != 1 {
		t.Fatalf("got %d deliveries (%v); want 1", len(deliveries), err)
	}
}

func TestADeliveryThatNobodyAwaitsIsReleased(t *testing.T) {
	r := newRig(t)
	b := client.New(r.conn, "b")
	abandoned, abandon := context.WithCancel(r.ctx)
	sent, err := r.conn.SubscribeSync(b.Subjects().API(messages.VerbReceive, "b"))
	r.check(err)
	go func() {
		_, _ = sent.NextMsgWithContext(r.ctx)
		abandon()
	}()
	_, err = b.Receive(abandoned, messages.Receive{Wait: messages.MaxWait})
	if !errors.Is(err, context.Canceled) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("the abandoned receive gave %v", err)
	}
	r.post("b", "hello")
	deliveries, err := b.Receive(r.ctx, messages.Receive{Wait: messages.MaxWait})
	if err != nil || len(deliveries) != 1 || deliveries[0].Messages[0].Attempt != 1 {
		t.Fatalf("got %+v (%v); want the message at its first attempt", deliveries, err)
	}
}

func TestARepeatedReceiveGetsWhatItsLateAttemptHadLocked(t *testing.T) {
	r := newRig(t)
	r.post("b", "hello")
	// The relay holds back the first answer, and gives a new epoch so that the client need not wait
	// for its patience to end. Both answers then come in order, as from a broker whose disk has stalled.
	epoch := uint64(1)
	receives := 0
	answerLate := func() {}
	stalled := r.relay(func(request *nats.Msg, pass func() []byte) {
		if len(request.Data) == 0 {
			probed, _ := messages.Encode(messages.BatchReply{Epoch: epoch})
			_ = request.Respond(probed)
			return
		}
		answer := pass()
		if strings.Contains(request.Subject, ".receive.") {
			receives++
		}
		if receives == 1 {
			epoch++
			answerLate = func() { _ = request.Respond(answer) }
			return
		}
		answerLate()
		answerLate = func() {}
		_ = request.Respond(answer)
	})
	deliveries, err := client.New(r.conn, "b", stalled).Receive(r.ctx, messages.Receive{})
	if err != nil || len(deliveries) != 1 || deliveries[0].Messages[0].Attempt != 1 {
		t.Fatalf("got %+v (%v); want the message at its first attempt", deliveries, err)
	}
}

func TestErrorsTellWhetherAChangeMayHaveHappened(t *testing.T) {
	r := newRig(t)
	_, err := counter.Increment(r.ctx, client.New(r.conn, "a", client.WithBroker("absent"), client.WithoutWaiting()), 1)
	if !errors.Is(err, client.ErrNoBroker) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("without a broker: %v", err)
	}

	swallowed, giveUp := context.WithCancel(r.ctx)
	silent := r.relay(func(*nats.Msg, func() []byte) { giveUp() })
	_, err = counter.Increment(swallowed, client.New(r.conn, "a", silent), 1)
	if !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("without an answer: %v", err)
	}

	closed := client.New(r.conn, "a")
	closed.Close()
	if _, err := counter.Increment(r.ctx, closed, 1); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	if _, err := counter.Increment(r.ctx, client.New(r.conn, "a b"), 1); !errors.Is(err, messages.BadRequest) {
		t.Errorf("under a name that is no subject: %v", err)
	}
}

func TestAnOperatorsCommandIsNotRepeatedInDoubt(t *testing.T) {
	r := newRig(t)
	var seen atomic.Int32
	arrived := make(chan struct{})
	silent := r.relay(func(*nats.Msg, func() []byte) {
		if seen.Add(1) == 1 {
			close(arrived)
		}
	})
	go func() {
		<-arrived
		_ = r.conn.ForceReconnect()
	}()
	skipAll := messages.Skip{GroupFilter: messages.GroupFilter{Service: "b", All: true}}
	_, err := client.NewAdmin(r.conn, silent).Skip(r.ctx, skipAll)
	if !errors.Is(err, client.ErrOutcomeUnknown) || seen.Load() != 1 {
		t.Errorf("got %v after %d attempts; want an unknown outcome after 1", err, seen.Load())
	}
}

func TestAnOperatorsCommandIsNotRepeatedAfterAFault(t *testing.T) {
	r := newRig(t)
	var seen atomic.Int32
	faulty := r.relay(func(request *nats.Msg, _ func() []byte) {
		seen.Add(1)
		header := nats.Header{messages.HeaderErrorCode: {"500"}}
		_ = request.RespondMsg(&nats.Msg{Header: header, Data: []byte(internalFault)})
	})
	_, err := client.NewAdmin(r.conn, faulty).AdvanceClock(r.ctx, messages.ClockAdvance{By: 1})
	if !errors.Is(err, client.ErrOutcomeUnknown) || seen.Load() != 1 {
		t.Errorf("got %v after %d attempts; want an unknown outcome after 1", err, seen.Load())
	}
}

// An errgroup ends its context with the error of another request, which says nothing of this one.
func TestACommandStaysInDoubtWhateverEndsItsContext(t *testing.T) {
	r := newRig(t)
	swallowed, giveUp := context.WithCancelCause(r.ctx)
	defer giveUp(nil)
	silent := r.relay(func(*nats.Msg, func() []byte) { giveUp(client.ErrNoBroker) })
	_, err := client.NewAdmin(r.conn, silent).Pause(swallowed, messages.Pause{Service: "b"})
	if !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("got %v; want an unknown outcome", err)
	}
}

const internalFault = `{"error":{"code":"internal","message":"lost"}}`

func TestCloseLeavesInDoubtOnlyWhatWasSent(t *testing.T) {
	r := newRig(t)
	arrived := make(chan struct{}, 1)
	silent := r.relay(func(request *nats.Msg, _ func() []byte) {
		if len(request.Data) > 0 {
			arrived <- struct{}{}
		}
	})
	check := func(name string, closeIt func(), change func() error) {
		go func() {
			<-arrived
			closeIt()
		}()
		if err := change(); !errors.Is(err, client.ErrClosed) || !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%s in flight: %v", name, err)
		}
		if err := change(); !errors.Is(err, client.ErrClosed) || errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%s after Close: %v", name, err)
		}
	}
	caller := client.New(r.conn, "a", silent)
	counting := client.New(r.conn, "a", silent)
	admin := client.NewAdmin(r.conn, silent)
	check("a call", caller.Close, func() error {
		_, err := caller.Call(r.ctx, client.Call{To: "b", Content: client.Text("", "hello")})
		return err
	})
	check("an increment", counting.Close, func() error {
		_, err := counter.Increment(r.ctx, counting, 1)
		return err
	})
	check("a pause", admin.Close, func() error {
		_, err := admin.Pause(r.ctx, messages.Pause{Service: "b"})
		return err
	})
}

func TestNothingIsSentOnceTheContextHasEnded(t *testing.T) {
	r := newRig(t)
	caller := client.New(r.conn, "a")
	operator := client.NewAdmin(r.conn, client.WithOneBroker())
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	before := r.conn.Stats().OutMsgs

	failures := map[string]error{}
	_, failures["commit"] = caller.Do(ended, func(ops *client.Ops) { ops.Post("b", client.Text("", "hello")) })
	_, failures["call"] = caller.Call(ended, client.Call{To: "b"})
	_, failures["brokers"] = caller.Brokers(ended)
	_, failures["read"] = client.NewReader(r.conn, "a").Keys(ended, messages.ReadKeys{})
	_, failures["pause"] = operator.Pause(ended, messages.Pause{Service: "b"})
	for name, err := range failures {
		if !errors.Is(err, context.Canceled) || errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	r.check(r.conn.Flush())
	if sent := r.conn.Stats().OutMsgs - before; sent != 0 {
		t.Errorf("%d requests were sent", sent)
	}
}
