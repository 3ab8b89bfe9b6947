package client_test

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func write(key string, value messages.JSON) messages.Request {
	command := messages.StateCommand{
		Command: messages.AddOrUpdate,
		Key:     key,
		Value:   value,
		TTL:     messages.Duration(time.Hour),
	}
	return messages.Request{State: &messages.State{StateCommand: command}}
}

func TestRequestsShareAMessageAndNotTheirFate(t *testing.T) {
	r := newRig(t)
	var sent atomic.Int32
	counted := r.relay(func(request *nats.Msg, pass func() []byte) {
		if len(request.Data) > 0 {
			sent.Add(1)
		}
		_ = request.Respond(pass())
	})
	requests := make([]messages.Request, 30)
	for i := range requests {
		requests[i] = write("k"+strconv.Itoa(i), messages.JSON(strconv.Itoa(i)))
	}
	requests[7] = write("", messages.JSON("7"))
	requests[8] = write("twice", messages.JSON(`{"a":1,"a":2}`))
	replies, err := client.New(r.conn, "a", counted).Batch(r.ctx, requests)
	r.check(err)
	for i, reply := range replies {
		refused := i == 7 || i == 8
		if refused != (reply.Error != nil) || !refused && string(reply.Value) != strconv.Itoa(i) {
			t.Errorf("request %d got %+v", i, reply)
		}
	}
	if sent.Load() != 1 {
		t.Errorf("they took %d NATS messages; want 1", sent.Load())
	}
}

func TestRepliesTooLargeForOneBatchAllArrive(t *testing.T) {
	r := newRig(t)
	a := client.New(r.conn, "a")
	large := strings.Repeat("x", 1<<20)
	r.check(client.Key[string]{Name: "large", TTL: time.Hour}.AddOrUpdate(r.ctx, a, large))
	reads := make([]messages.Request, 12)
	for i := range reads {
		command := messages.StateCommand{Command: messages.TryGetValue, Key: "large"}
		reads[i].State = &messages.State{StateCommand: command}
	}
	replies, err := a.Batch(r.ctx, reads)
	r.check(err)
	for i, reply := range replies {
		if reply.Error != nil || len(reply.Value) != len(large)+len(`""`) {
			t.Errorf("read %d: %v", i, reply.Error)
		}
	}
	larger := client.Key[string]{Name: "larger", TTL: time.Hour}
	if err := larger.AddOrUpdate(r.ctx, a, strings.Repeat(large, 9)); !errors.Is(err, messages.TooLarge) {
		t.Errorf("a value above max_payload gave %v", err)
	}
}

func TestKeyCommands(t *testing.T) {
	r := newRig(t)
	a := client.New(r.conn, "a")
	key := client.Key[int64]{Name: "k", TTL: time.Hour, Max: new(int64(math.MaxInt64))}
	var got []string
	flag := func(yes bool, err error) {
		r.check(err)
		got = append(got, strconv.FormatBool(yes))
	}
	number := func(n int64, err error) {
		r.check(err)
		got = append(got, strconv.FormatInt(n, 10))
	}
	both := func(n int64, found bool, err error) {
		number(n, err)
		flag(found, nil)
	}
	both(key.TryGetValue(r.ctx, a))
	flag(key.TryUpdate(r.ctx, a, 1))
	flag(key.UpdateTTL(r.ctx, a))
	flag(key.TryAdd(r.ctx, a, 1<<53))
	flag(key.TryAdd(r.ctx, a, 3))
	number(key.GetOrAdd(r.ctx, a, 4))
	number(key.Increment(r.ctx, a, 1))
	both(key.At("x").TryGetValue(r.ctx, a))
	if left, found, err := key.GetTTL(r.ctx, a); err != nil || !found || left <= 0 || left > time.Hour {
		t.Errorf("GetTTL gave %v, %v, %v", left, found, err)
	}
	if _, err := key.Increment(r.ctx, a, math.MaxInt64); !errors.Is(err, messages.StateFailed) {
		t.Errorf("a sum above Max gave %v", err)
	}
	if _, err := (client.Key[int64]{Name: "k"}).TryAdd(r.ctx, a, 1); !errors.Is(err, messages.StateFailed) {
		t.Errorf("a missing TTL gave %v, and would pass for a key that is there", err)
	}
	both(key.TryRemove(r.ctx, a))
	want := "0 false false false true false 9007199254740992 9007199254740993 0 false 9007199254740993 true"
	if diff := cmp.Diff(strings.Fields(want), got); diff != "" {
		t.Error(diff)
	}
}

func TestAValueThatCannotBeEncodedStopsItsCommit(t *testing.T) {
	r := newRig(t)
	before := r.status().Position
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) {
		ops.Post("b", client.Text("", "fine"))
		ops.Post("b", client.Type[float64]("price").New(math.NaN()))
	})
	if err == nil || r.status().Position != before {
		t.Errorf("got %v at position %d; want an error at %d", err, r.status().Position, before)
	}
}

func TestPagesReachesEveryItem(t *testing.T) {
	r := newRig(t)
	for range 5 {
		r.post("b", "hello")
	}
	var sizes []int
	query := messages.GroupsQuery{Service: "b", Page: messages.Page{Limit: 2}}
	for page, err := range client.Pages(r.ctx, r.admin.Groups, query) {
		r.check(err)
		sizes = append(sizes, len(page.Groups))
	}
	if diff := cmp.Diff([]int{2, 2, 1}, sizes); diff != "" {
		t.Error(diff)
	}
	if _, err := r.admin.Groups(r.ctx, messages.GroupsQuery{Service: "c"}); !errors.Is(err, messages.UnknownService) {
		t.Errorf("an unknown service gave %v", err)
	}
}

func TestABatchRefusesARequestWithoutExactlyOneVerb(t *testing.T) {
	r := newRig(t)
	post := &messages.Commit{Ops: []messages.Op{{Kind: messages.OpPost, To: "b"}}}
	before := r.status().Position
	for _, bad := range []messages.Request{{}, {Commit: post, Receive: &messages.Receive{}}} {
		_, err := client.New(r.conn, "a").Batch(r.ctx, []messages.Request{{Commit: post}, bad})
		if !errors.Is(err, messages.BadRequest) {
			t.Errorf("%+v gave %v", bad, err)
		}
	}
	if after := r.status().Position; after != before {
		t.Errorf("the position went from %d to %d", before, after)
	}
}

func TestABusyClientsReceivesStillWait(t *testing.T) {
	const receivers, each = 16, 20
	r := newRig(t)
	a, b := client.New(r.conn, "a"), client.New(r.conn, "b")
	var running errgroup.Group
	for range receivers {
		running.Go(func() error {
			for range each {
				deliveries, err := b.Receive(r.ctx, messages.Receive{Wait: messages.MaxWait})
				if len(deliveries) != 1 {
					return errors.Join(errors.New("a receive did not wait"), err)
				}
				if _, err := b.Consume(r.ctx, deliveries[0], nil); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for range receivers * each / 4 {
		_, err := a.Do(r.ctx, func(ops *client.Ops) {
			for range 4 {
				ops.Post("b", client.Content{})
			}
		})
		r.check(err)
	}
	r.check(running.Wait())
}

func TestAWriteReturnsItsValue(t *testing.T) {
	r := newRig(t)
	command := write("k", messages.JSON(`{"a":1}`)).State.StateCommand
	for _, step := range []struct {
		command messages.Command
		want    string
	}{
		{messages.TryUpdate, ""},
		{messages.TryAdd, `{"a":1}`},
		{messages.TryAdd, ""},
		{messages.TryUpdate, `{"a":1}`},
		{messages.AddOrUpdate, `{"a":1}`},
	} {
		command.Command = step.command
		result, err := client.New(r.conn, "a").State(r.ctx, command)
		if err != nil || string(result.Value) != step.want {
			t.Errorf("%s gave %+v, %v", step.command, result, err)
		} else if result.Success && &result.Value[0] == &command.Value[0] {
			t.Errorf("%s returns the caller's own bytes", step.command)
		}
	}
}

func TestAContractCanBeChosen(t *testing.T) {
	r := newRig(t)
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) {
		ops.Post("b", client.Content{}, client.Contract("gold"))
	})
	if err == nil || !strings.Contains(err.Error(), `"gold"`) {
		t.Errorf("a contract that is not declared gave %v", err)
	}
}
