package spread

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func TestAClientWritesEachGroupOnItsOwnBroker(t *testing.T) {
	f := newFleet(t)
	for _, entry := range []string{"edge", "b3"} {
		accounts := f.client("accounts", entry)
		for _, group := range named(12) {
			f.do(accounts, func(ops *client.Ops) { ops.SetState(entry, client.Group(group)) })
			there := f.reader("accounts", messages.BrokerOf(group, three), client.WithOneBroker())
			found, err := there.Group(f.ctx, messages.ReadGroup{Group: group})
			f.must(err)
			if string(found.State) != `"`+entry+`"` {
				t.Errorf("through %s, %s has the state %s", entry, group, found.State)
			}
		}
	}
}

func TestACommitStaysOnOneBroker(t *testing.T) {
	f := newFleet(t)
	here, there := namedOn("b1", 1)[0], namedOn("b2", 1)[0]
	_, err := f.client("accounts", "b1").Do(f.ctx, func(ops *client.Ops) {
		ops.SetState(1, client.Group(here))
		ops.SetState(1, client.Group(there))
	})
	if !errors.Is(err, messages.WrongBroker) {
		t.Errorf("a commit on groups of two brokers gives %v", err)
	}
	groups, err := f.admin("edge").Groups(f.ctx, messages.GroupsQuery{Service: "accounts"})
	f.must(err)
	if len(groups.Groups) != 0 {
		t.Errorf("it has left %+v", groups.Groups)
	}

	_, err = f.client("accounts", "b1", client.WithOneBroker()).Do(f.ctx, func(ops *client.Ops) {
		ops.SetState(1, client.Group(there))
	})
	if refusal, _ := errors.AsType[*messages.Error](err); refusal == nil || refusal.Broker != "b2" {
		t.Errorf("a client that keeps to b1 gets %v for a group of b2", err)
	}
}

func TestABatchGoesToSeveralBrokers(t *testing.T) {
	f := newFleet(t)
	accounts := f.client("accounts", "edge")
	// The first round has yet to learn where the service lives.
	for round := range uint64(2) {
		var requests []messages.Request
		for _, group := range named(20) {
			var ops client.Ops
			ops.SetState(round, client.Group(group))
			list, err := ops.List()
			f.must(err)
			requests = append(requests, messages.Request{Commit: &messages.Commit{Ops: list}})
		}
		replies, err := accounts.Batch(f.ctx, requests)
		f.must(err)
		for i, reply := range replies {
			if reply.Error != nil {
				t.Errorf("request %d: %v", i, reply.Error)
			}
		}
		count := 0
		for state, err := range client.StatesOf[uint64](f.reader("accounts", "edge")).List(f.ctx) {
			f.must(err)
			if state.State == round {
				count++
			}
		}
		if count != len(requests) {
			t.Errorf("round %d has set %d states", round, count)
		}
	}
}

// Each broker's first dialog has the same handle and group, and its first transaction the same token.
func TestGeneratedNamesLeadBackToTheirBroker(t *testing.T) {
	f := newFleet(t)
	shop := f.client("shop", "edge")
	for _, broker := range three {
		f.do(shop, func(ops *client.Ops) {
			ops.Begin("accounts", client.Handle(broker), client.ToGroup(namedOn(broker, 1)[0]))
			ops.On(broker).Send(client.Text("", broker))
		})
	}
	var held []messages.Delivery
	for range three {
		held = append(held, f.receive(f.client("accounts", "b1"), messages.Receive{}))
	}
	// Another process, which has entered elsewhere, finishes the work.
	other := f.client("accounts", "b3")
	for _, delivery := range held {
		message := delivery.Messages[0]
		local, _ := client.SplitName(message.Handle)
		_, err := other.Do(f.ctx, func(ops *client.Ops) { ops.On(local).Send(client.Text("", "astray")) })
		if !errors.Is(err, messages.BadRequest) || !strings.Contains(err.Error(), local+"@") {
			t.Errorf("the handle %s without its broker gives %v", message.Handle, err)
		}
		_, err = other.Consume(f.ctx, delivery, func(ops *client.Ops) {
			ops.On(message.Handle).Send(client.Bytes("", message.Bytes()))
		})
		f.must(err)
	}
	for _, broker := range three {
		if got := f.receive(shop, messages.Receive{Handle: broker}).Messages[0].Bytes(); string(got) != broker {
			t.Errorf("the dialog with %s is answered with %q", broker, got)
		}
	}

	_, err := other.Do(f.ctx, func(ops *client.Ops) {
		ops.On(held[0].Messages[0].Handle).End()
		ops.On(held[1].Messages[0].Handle).End()
	})
	if !errors.Is(err, messages.BadRequest) {
		t.Errorf("a commit on dialogs of two brokers gives %v", err)
	}
	_, err = other.Do(f.ctx, func(ops *client.Ops) { ops.On("~t1@nowhere").End() })
	if _, isRefusal := errors.AsType[*messages.Error](err); !isRefusal {
		t.Errorf("a handle of no broker gives %v", err)
	}
}

func TestAChosenHandleIsFound(t *testing.T) {
	f := newFleet(t)
	f.do(f.client("accounts", "b1"), func(ops *client.Ops) {
		ops.Begin("ledger", client.Handle("transfer-7"), client.Group(namedOn("b3", 1)[0]))
	})
	f.do(f.client("accounts", "edge"), func(ops *client.Ops) { ops.On("transfer-7").Send(client.Text("", "5")) })
	if got := f.receive(f.client("ledger", "b1"), messages.Receive{}).Messages[0]; got.From != "accounts" {
		t.Errorf("the ledger got %+v", got)
	}
	_, err := f.client("accounts", "edge").Do(f.ctx, func(ops *client.Ops) { ops.On("transfer-8").End() })
	if !errors.Is(err, messages.UnknownHandle) {
		t.Errorf("a handle that no broker has gives %v", err)
	}
}

func TestAReceivePassesOverABrokerThatIsAway(t *testing.T) {
	f := newFleet(t)
	want := slices.Concat(namedOn("b2", 2), namedOn("b3", 2))
	f.postTo(want...)
	f.awaitDepth("accounts", len(want), three...)
	f.stop("b1")
	accounts := f.client("accounts", "b1", client.WithFallbacks("b2"))
	var got []string
	for range want {
		got = append(got, f.receive(accounts, messages.Receive{}).Group)
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Error(diff)
	}
}

func TestKeysAreThoseOfTheServicesBroker(t *testing.T) {
	f := newFleet(t)
	rate := client.Key[int]{Name: "rate", TTL: time.Hour}
	f.must(rate.AddOrUpdate(f.ctx, f.client("ledger", "edge"), 7))
	keys, err := f.reader("ledger", "b3").Keys(f.ctx, messages.ReadKeys{})
	f.must(err)
	if len(keys.Keys) != 1 || keys.Keys[0].Broker != "b2" {
		t.Errorf("the ledger's keys are %+v", keys.Keys)
	}
	err = rate.AddOrUpdate(f.ctx, f.client("accounts", "b1"), 7)
	if err == nil || !strings.Contains(err.Error(), "per_broker") {
		t.Errorf("a spread service's key command gives %v", err)
	}
}

func TestARepeatedCallGetsItsAnswerWhicheverBrokerIsEntered(t *testing.T) {
	f := newFleet(t)
	counter := worker.New[int]()
	counter.OnOther(func(_ context.Context, turn *worker.Turn[int]) error {
		turn.State++
		turn.Reply(client.Type[int]("count").New(turn.State))
		return nil
	})
	accounts := f.client("accounts", "b1")
	f.work(func(ctx context.Context) error { return counter.Serve(ctx, accounts, quiet) })
	call := client.Call{To: "accounts", ToGroup: namedOn("b2", 1)[0], ID: "transfer-7"}
	for _, entry := range []string{"edge", "b2", "b3", "edge"} {
		answer, err := f.client("web", entry).Call(f.ctx, call)
		if err != nil || string(answer.Bytes()) != "1" {
			t.Errorf("through %s, it gives %+v, %v", entry, answer, err)
		}
	}
}
