package relays

import (
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var eventStream = jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}}

func (s *site) emit(subject string, bodies ...string) {
	s.t.Helper()
	_, err := s.orders.Do(s.ctx, func(ops *client.Ops) {
		for _, body := range bodies {
			ops.Publish(subject, client.Text("", body).WithHeader("Tag", body))
		}
	})
	must(s.t, err)
}

// held waits until the sink events.> holds so many messages, for this reason.
func (s *site) held(depth int, problem string) {
	s.t.Helper()
	s.until(func(status *messages.Status) bool {
		i := slices.IndexFunc(status.Sinks, func(sink messages.SinkStatus) bool { return sink.Subject == "events.>" })
		sink := status.Sinks[i]
		return sink.Depth == depth && strings.Contains(sink.Problem, problem) && (problem == "") == (sink.Problem == "")
	})
}

func (s *site) expectStored(stream jetstream.Stream, want ...string) {
	s.t.Helper()
	info, err := stream.Info(s.ctx)
	must(s.t, err)
	var got []string
	for sequence := range info.State.LastSeq {
		message, err := stream.GetMsg(s.ctx, sequence+1)
		must(s.t, err)
		got = append(got, string(message.Data))
		if message.Header.Get("Tag") != string(message.Data) {
			s.t.Errorf("message %s has the headers %v", message.Data, message.Header)
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the stream has %q, want %q", got, want)
	}
}

func TestSinkWithoutAStreamHoldsAndBlocksNothing(t *testing.T) {
	s := newSite(t)
	audit := s.makeStream(jetstream.StreamConfig{Name: "AUDIT", Subjects: []string{"audit"}})
	s.apply(`{"sinks":["events.>","audit"]}`)
	s.emit("events.a", "1", "2")
	s.held(2, `no stream takes subject "events.a"`)

	_, err := s.orders.Do(s.ctx, func(ops *client.Ops) {
		ops.Publish("events.b", client.Text("", "3").WithHeader("Tag", "3"))
		ops.Begin("orders", client.ToGroup("g")).Send(client.Text("", "hello"))
	})
	must(t, err)
	s.expect("g:hello")
	s.emit("audit", "other")
	s.until(func(status *messages.Status) bool { return status.Sinks[0].Depth == 0 })
	s.expectStored(audit, "other")

	s.stop()
	s.start()
	s.held(3, "no stream")
	stream := s.makeStream(eventStream)
	s.held(0, "")
	s.expectStored(stream, "1", "2", "3")
	s.expectDead()
}

func TestFullStreamHoldsItsSink(t *testing.T) {
	s := newSite(t)
	small := eventStream
	small.MaxMsgs = 1
	small.Discard = jetstream.DiscardNew
	stream := s.makeStream(small)
	attempts, err := s.conn.SubscribeSync("events.second")
	must(t, err)
	nextID := func() string {
		attempt, err := attempts.NextMsgWithContext(s.ctx)
		must(t, err)
		return attempt.Header.Get(messages.HeaderID)
	}
	s.apply(`{"sinks":["events.>"]}`)
	s.emit("events.first", "1")
	s.emit("events.second", "2")
	s.emit("events.third", "3", "3")
	s.held(3, "maximum messages")
	ids := []string{nextID(), nextID()}

	s.stop()
	s.start()
	s.held(3, "maximum messages")
	s.makeStream(eventStream)
	s.held(0, "")
	s.expectStored(stream, "1", "2", "3", "3")
	stored, err := stream.GetMsg(s.ctx, 2)
	must(t, err)
	if id := stored.Header.Get(messages.HeaderID); id == "" || !slices.Equal(ids, []string{id, id}) {
		t.Errorf("the first attempts had the ids %q, and the last %q", ids, id)
	}
}

func TestSkipAndRedriveOnASink(t *testing.T) {
	s := newSite(t)
	strict := eventStream
	strict.MaxMsgSize = 200
	stream := s.makeStream(strict)
	s.apply(`{"sinks":["events.>"]}`)
	large := strings.Repeat("x", 200)
	s.emit("events.a", "1", large, "3")
	s.held(2, "exceeds maximum")
	_, err := s.admin.Skip(s.ctx, messages.Skip{Sink: "events.>"})
	must(t, err)
	s.held(0, "")
	s.expectDead(`skipped: publish to "events.a"`)

	s.makeStream(eventStream)
	s.redriveAll(1)
	s.held(0, "")
	s.expectStored(stream, "1", "3", large)
	s.expectDead()
}

func TestRedriveGivesASinkNoHeadersOfNATS(t *testing.T) {
	s := newSite(t)
	s.apply(`{"sinks":["web.*"],
		"sources":{"web":{"stream":"WEB","subjects":["web.*"],"to":"orders","group_header":"Absent"}}}`)
	s.publishWith("web.a", map[string][]string{"Nats-Batch-Note": {"0"}}, "1")
	s.expectDead("no header Absent")
	all := messages.DeadSelection{All: true}
	_, err := s.admin.Redrive(s.ctx, messages.DeadRedrive{DeadSelection: all, To: messages.ToSink})
	mustMention(t, err, "is NATS's own")
}
