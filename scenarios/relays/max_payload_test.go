package relays

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

func TestLoweringMaxPayloadCostsNoGroupAnAttempt(t *testing.T) {
	const before, after, small = 1 << 20, 64 << 10, 8
	s := newSite(t, func(o *server.Options) { o.MaxPayload = before })
	must(t, s.post(strings.Repeat("x", 2*after)))
	for i := range small {
		body := client.Text("", strings.Repeat("x", after/5))
		_, err := s.orders.Do(s.ctx, func(ops *client.Ops) { ops.Post("orders", body, client.ToGroup(fmt.Sprint(i))) })
		must(t, err)
	}
	s.stopNATS()
	s.options.MaxPayload = after
	s.startNATS()
	s.reconnected()
	// The broker takes up the limit only after its connection is back. Under the old one, this is a bad request.
	overLimit := []byte(strings.Repeat("x", after/2+1))
	s.eventually("the broker has the new limit", func() bool {
		answer, err := s.conn.RequestWithContext(s.ctx, subjects.API(messages.VerbCommit, "orders"), overLimit)
		return err == nil && strings.Contains(string(answer.Data), string(messages.TooLarge))
	})

	for left := small; left > 0; {
		deliveries, err := s.orders.Receive(s.ctx, messages.Receive{Groups: small + 1})
		must(t, err)
		for _, delivery := range deliveries {
			if attempt := delivery.Messages[0].Attempt; attempt != 1 {
				t.Errorf("group %s is at attempt %d", delivery.Group, attempt)
			}
			_, err = s.orders.Consume(s.ctx, delivery, nil)
			must(t, err)
			left--
		}
	}
	groups, err := s.admin.Groups(s.ctx, messages.GroupsQuery{Service: "orders"})
	must(t, err)
	if len(groups.Groups) != 1 || groups.Groups[0].Status != messages.GroupParked || groups.Groups[0].Attempts != 0 {
		t.Errorf("got %+v; want only the group that no longer fits, parked with no attempt", groups.Groups)
	}
	if err := s.post(strings.Repeat("x", after/4+1)); !errors.Is(err, messages.TooLarge) {
		t.Errorf("a body above the new limit got %v", err)
	}
}

func TestALockThatLapsesOverAnOutageCountsNoAttempt(t *testing.T) {
	s := newSite(t)
	clock := actors.NewManualClock(time.Now())
	s.stop()
	s.config.Clock = clock
	s.start()
	must(t, s.post("1"))
	// Each lets the lock of the attempt before lapse, and any retry delay pass.
	nextAttempt := func() int {
		for range 2 {
			clock.Advance(time.Duration(messages.DefaultLock))
			must(t, s.broker.Settle(s.ctx))
		}
		deliveries, err := s.orders.Receive(s.ctx, messages.Receive{})
		must(t, err)
		return deliveries[0].Messages[0].Attempt
	}
	nextAttempt()
	s.stopNATS()
	s.startNATS()
	s.reconnected()
	if attempt := nextAttempt(); attempt != 1 {
		t.Errorf("after an outage the message is at attempt %d; want 1", attempt)
	}
	if attempt := nextAttempt(); attempt != 2 {
		t.Errorf("after an ordinary lapse the message is at attempt %d; want 2", attempt)
	}
}
