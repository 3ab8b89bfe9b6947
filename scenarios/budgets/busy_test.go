package budgets

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/process"
)

const subjects = messages.Subjects(messages.DefaultBroker)

func TestWaitingReceivesHaveALimit(t *testing.T) {
	t.Parallel()
	s := process.Serve(t)
	s.Apply(catalog)
	conn := s.Connect()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	must(t, err)
	for range messages.MaxWaiting + 1 {
		must(t, conn.PublishRequest(subjects.API(messages.VerbReceive, "a"), replies.Subject, []byte(`{"wait":"1m"}`)))
	}
	reply, err := replies.NextMsg(time.Minute)
	must(t, err)
	refused(t, "one receive too many", refusalIn(t, reply.Data), messages.Busy)
	await(t, s, `parley_service_readers{service="a"}`, messages.MaxWaiting)
}

func TestOverloadGetsBusyAndChangesNothing(t *testing.T) {
	t.Parallel()
	const count = 2 * messages.MaxAdmitted
	s := process.Serve(t)
	// Checking this body against this schema holds the broker up, while the small requests pour in.
	s.Apply(`{"services":{"a":{"contracts":["c"]}},"contracts":{"c":{"list":"initiator"}},
		"message_types":{"list":{"schema":{"items":{"minimum":0}}}}}`)
	slow, err := json.Marshal(make([]int, 200_000))
	must(t, err)
	conn := s.Connect()
	replies, err := conn.SubscribeSync(conn.NewInbox())
	must(t, err)
	for round, accepted := 0, 0; round < 5; round++ {
		busy, blockers := 0, 2<<round
		for range blockers {
			commit := fmt.Appendf(nil, `{"ops":[{"op":"post","to":"a","body":%s}]}`, slow)
			must(t, conn.Publish(subjects.API(messages.VerbCommit, "a"), commit))
		}
		for range count {
			increment := []byte(`{"command":"Increment","key":"n","ttl":"1h"}`)
			must(t, conn.PublishRequest(subjects.API(messages.VerbState, "a"), replies.Subject, increment))
		}
		for range count {
			reply, err := replies.NextMsg(time.Minute)
			must(t, err)
			if refusal := refusalIn(t, reply.Data); errors.Is(refusal, messages.Busy) {
				busy++
			} else {
				must(t, refusal)
				accepted++
			}
		}
		read := []byte(`{"command":"TryGetValue","key":"n"}`)
		reply, err := conn.Request(subjects.API(messages.VerbState, "a"), read, time.Minute)
		must(t, err)
		var counter struct {
			Value int `json:"value"`
		}
		must(t, json.Unmarshal(reply.Data, &counter))
		if counter.Value != accepted {
			t.Fatalf("%d were accepted, and %d counted", accepted, counter.Value)
		}
		if busy > 0 {
			await(t, s, `parley_refusals_total{code="busy",verb="state"}`, float64(busy))
			return
		}
	}
	t.Error("nothing got busy")
}

func refusalIn(t *testing.T, reply []byte) error {
	t.Helper()
	var refusal messages.Refusal
	must(t, json.Unmarshal(reply, &refusal))
	if refusal.Error != nil {
		return refusal.Error
	}
	return nil
}
