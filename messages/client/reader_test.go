package client_test

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

type account struct {
	Plan  string `json:"plan"`
	Seats int    `json:"seats"`
}

// addAccounts gives the service a the groups g000 and so on, of which every other is on the gold plan.
func (r *rig) addAccounts(count int) {
	r.t.Helper()
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) {
		for i := range count {
			ops.SetState(account{[]string{"gold", "free"}[i%2], i % 3}, client.Group(fmt.Sprintf("g%03d", i)))
		}
	})
	r.check(err)
	services := map[string]messages.Service{"a": {Indexes: map[string]string{"plan": "/plan", "seats": "/seats"}}}
	_, err = r.admin.Apply(r.ctx, messages.Apply{Catalog: messages.Catalog{Services: services}})
	r.check(err)
}

func collect[T any](items iter.Seq2[T, error]) (all []T, errs error) {
	for item, err := range items {
		errs = errors.Join(errs, err)
		if err == nil {
			all = append(all, item)
		}
	}
	return all, errs
}

func TestStatesAreListedOverPages(t *testing.T) {
	r := newRig(t)
	r.addAccounts(900)
	r.post("a", "its group has no state")
	states := client.StatesOf[account](client.NewReader(r.conn, "a"))
	for want, filters := range map[string][]client.Filter{
		"900 from g000": nil,
		"450 from g001": {client.Where("plan", "free")},
		"150 from g002": {client.Where("plan", "gold"), client.Where("seats", 2)},
		"5 from g120":   {client.Where("plan", "gold"), client.WherePrefix("g12")},
		"2 from g898":   {client.StartAt("g898"), client.WhereStatus(messages.GroupIdle)},
	} {
		found, err := collect(states.List(r.ctx, filters...))
		r.check(err)
		if got := fmt.Sprint(len(found), " from ", found[0].Group); got != want {
			t.Errorf("got %s; want %s", got, want)
		}
	}
	for _, filter := range []client.Filter{client.Where("plans", 1), client.Where("seats", math.NaN())} {
		if _, err := collect(states.List(r.ctx, filter)); !errors.Is(err, messages.BadRequest) {
			t.Errorf("a bad filter gives %v", err)
		}
	}
}

func TestAStateOfAnotherTypeDoesNotHideTheRest(t *testing.T) {
	r := newRig(t)
	r.addAccounts(3)
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) { ops.SetState("text", client.Group("g001")) })
	r.check(err)
	found, err := collect(client.StatesOf[account](client.NewReader(r.conn, "a")).List(r.ctx))
	if len(found) != 2 || !strings.Contains(fmt.Sprint(err), `group "g001"`) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestAHeldGroupIsReadAndItsVersionGuardsAWrite(t *testing.T) {
	r := newRig(t)
	r.addAccounts(1)
	a := client.New(r.conn, "a")
	held, err := a.Receive(r.ctx, messages.Receive{Group: "g000", Max: new(0)})
	r.check(err)
	states := client.StatesOf[account](client.NewReader(r.conn, "a"))
	before, found, err := states.Get(r.ctx, "g000")
	if err != nil || !found || before.State.Plan != "gold" || before.Status != messages.GroupStatusLocked {
		t.Fatalf("got %+v, %t, %v", before, found, err)
	}
	r.check(a.Rollback(r.ctx, messages.Rollback{Tx: held[0].Tx, Release: true}))

	write := func(ops *client.Ops) {
		ops.SetState(account{}, client.Group("g000"), client.IfVersion(before.Version), client.TTL(time.Hour))
	}
	_, err = a.Do(r.ctx, write)
	r.check(err)
	if _, err := a.Do(r.ctx, write); !errors.Is(err, messages.Conflict) {
		t.Errorf("a stale write gives %v", err)
	}
	if after, _, err := states.Get(r.ctx, "g000"); err != nil || after.ExpiresAt.IsZero() {
		t.Errorf("got %+v, %v", after, err)
	}
	if _, found, err := states.Get(r.ctx, "absent"); found || err != nil {
		t.Errorf("an absent group gives %t, %v", found, err)
	}
}

func TestAReaderWaitsWhileTheBrokerIsBusy(t *testing.T) {
	r := newRig(t)
	r.addAccounts(2)
	var asked atomic.Int32
	building := r.relay(func(request *nats.Msg, pass func() []byte) {
		if asked.Add(1) > 2 {
			_ = request.Respond(pass())
			return
		}
		_ = request.RespondMsg(&nats.Msg{
			Header: nats.Header{messages.HeaderErrorCode: {"503"}},
			Data:   []byte(`{"error":{"code":"busy","message":""}}`),
		})
	})
	states := client.StatesOf[account](client.NewReader(r.conn, "a", building))
	if found, err := collect(states.List(r.ctx, client.Where("plan", "gold"))); len(found) != 1 || asked.Load() != 3 {
		t.Errorf("got %v, %v after %d requests", found, err, asked.Load())
	}
}

func TestAReadersNameIsNoPattern(t *testing.T) {
	r := newRig(t)
	for _, name := range []string{"", "*", "a b", "a.>"} {
		_, err := client.NewReader(r.conn, name).Keys(r.ctx, messages.ReadKeys{})
		if !errors.Is(err, messages.BadRequest) {
			t.Errorf("%q gives %v", name, err)
		}
	}
}

func TestAFamilyOfKeysIsListed(t *testing.T) {
	r := newRig(t)
	stock := client.Key[int]{Name: "stock/", TTL: time.Hour}
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) {
		for i := range 150 {
			stock.At(fmt.Sprintf("%03d", i)).Stage(ops, messages.AddOrUpdate, i)
		}
		client.Key[int]{Name: "stock/hidden", TTL: time.Hour, Secret: true}.Stage(ops, messages.AddOrUpdate, 7)
		counter.Stage(ops, messages.AddOrUpdate, 1)
	})
	r.check(err)
	reader := client.NewReader(r.conn, "a")
	found, err := collect(stock.List(r.ctx, reader))
	r.check(err)
	if len(found) != 151 || found[149].Suffix != "149" || found[149].Value != 149 || !found[150].Secret {
		t.Errorf("got %+v", found)
	}
	stock.Global = true
	if _, err := collect(stock.List(r.ctx, reader)); !errors.Is(err, messages.BadRequest) {
		t.Errorf("global keys give %v", err)
	}
}
