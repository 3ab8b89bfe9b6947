package client_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/bundle"
	"github.com/parley/parley/messages/client"
)

// echo waits for one message, and answers it with itself.
func (r *rig) echo(service *client.Client) error {
	deliveries, err := service.Receive(r.ctx, messages.Receive{Wait: messages.MaxWait})
	if len(deliveries) != 1 {
		return errors.Join(errors.New("nothing was delivered"), err)
	}
	got := deliveries[0].Messages[0]
	_, err = service.Consume(r.ctx, deliveries[0], func(ops *client.Ops) {
		ops.On(got.Handle).Send(client.Content{Type: got.Type, Body: got.Body, Headers: got.Headers}).End()
	})
	return err
}

func TestConcurrentCallsEachGetTheirOwnAnswer(t *testing.T) {
	const calls = 200
	r := newRig(t)
	for _, options := range [][]client.Option{nil, {client.WithJSON()}} {
		caller := client.New(r.conn, "web", options...)
		services := []*client.Client{client.New(r.conn, "a", options...), client.New(r.conn, "b", options...)}
		var running errgroup.Group
		for i := range calls {
			service := services[i%len(services)]
			// Some are too large for a bundle.
			text := strings.Repeat("n"+strconv.Itoa(i), 1+i%50/49*30_000)
			content := client.Text(strconv.Itoa(i), text).WithHeader("Number", strconv.Itoa(i))
			running.Go(func() error { return r.echo(service) })
			running.Go(func() error {
				answer, err := caller.Call(r.ctx, client.Call{To: service.Name(), Content: content})
				if err == nil && (string(answer.Bytes()) != text || answer.Type != content.Type || answer.Headers["Number"] != content.Type) {
					return fmt.Errorf("call %d got %s and %v", i, answer.Type, answer.Headers)
				}
				return err
			})
			running.Go(func() error {
				_, err := caller.Call(r.ctx, client.Call{To: service.Name(), Contract: "none"})
				if !errors.Is(err, messages.UnknownContract) {
					return errors.Join(errors.New("a bad call was not refused"), err)
				}
				return nil
			})
		}
		r.check(running.Wait())
	}
}

func TestConcurrentCallsAllLearnThatThereIsNoBroker(t *testing.T) {
	r := newRig(t)
	caller := client.New(r.conn, "web", client.WithBroker("absent"), client.WithoutWaiting())
	failures := make(chan error, 100)
	for range cap(failures) {
		go func() {
			_, err := caller.Call(r.ctx, client.Call{To: "b"})
			failures <- err
		}()
	}
	for range cap(failures) {
		if err := <-failures; !errors.Is(err, client.ErrNoBroker) || errors.Is(err, client.ErrOutcomeUnknown) {
			t.Fatal(err)
		}
	}
}

// waitTogether sends a bundle of waiting receives of service b, and then gives each a message in one commit.
func (r *rig) waitTogether(replies ...string) {
	r.t.Helper()
	var receives bundle.Builder
	limits := messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
	for _, reply := range replies {
		receives.Add(bundle.Item{Reply: reply, Data: []byte(`{"wait":"1m","lock_for":"1h"}`)}, limits)
	}
	r.check(r.conn.PublishMsg(receives.Take("parley.main.api.receive.b")))
	_, err := client.New(r.conn, "a").Do(r.ctx, func(ops *client.Ops) {
		for range replies {
			ops.Post("b", client.Content{})
		}
	})
	r.check(err)
}

func TestBundledAnswersGoOnlyToTheirOwnInbox(t *testing.T) {
	r := newRig(t)
	inbox, err := r.conn.SubscribeSync("_INBOX.own.*")
	r.check(err)
	outside, err := r.conn.SubscribeSync("orders.*")
	r.check(err)
	r.waitTogether("_INBOX.own.1", "orders.1", "_INBOX.other.1", "_INBOX.own.2", "orders.2")
	for _, want := range []string{"_INBOX.own.1", "_INBOX.own.2"} {
		answers, err := inbox.NextMsgWithContext(r.ctx)
		r.check(err)
		// The other inbox's transaction lies between these two, so they cannot share a message.
		if items, err := bundle.Read(answers.Data); !bundle.Is(answers) || err != nil || len(items) != 1 || items[0].Reply != want {
			t.Errorf("got %q (%v); want only the answer for %s", answers.Data, err, want)
		}
	}
	r.status()
	if count, _, _ := outside.Pending(); count > 0 {
		t.Errorf("the broker has published %d messages outside of inboxes", count)
	}
}

func TestBundledDeliveriesThatReachNobodyAreReleased(t *testing.T) {
	r := newRig(t)
	r.waitTogether("_INBOX.gone.1", "_INBOX.gone.2", "_INBOX.gone.3")
	b := client.New(r.conn, "b")
	for range 3 {
		deliveries, err := b.Receive(r.ctx, messages.Receive{Wait: messages.MaxWait})
		if err != nil || len(deliveries) != 1 || deliveries[0].Messages[0].Attempt != 1 {
			t.Fatalf("got %+v (%v); want a message at its first attempt", deliveries, err)
		}
	}
}

func TestABundleThatCannotBeReadIsRefused(t *testing.T) {
	r := newRig(t)
	message := &nats.Msg{Subject: "parley.main.call.b", Header: nats.Header{messages.HeaderType: {bundle.Type}}}
	answer, err := r.conn.RequestMsgWithContext(r.ctx, message)
	r.check(err)
	if text := answer.Header.Get(messages.HeaderError); !strings.HasPrefix(text, "the bundle cannot be read") {
		t.Errorf("got %q", text)
	}
}
