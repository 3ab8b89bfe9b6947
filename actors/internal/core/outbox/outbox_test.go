package outbox_test

import (
	"bytes"
	"testing"

	"github.com/parley/parley/actors/internal/core/content/contenttest"
	"github.com/parley/parley/actors/internal/core/outbox"
	"github.com/parley/parley/messages/events"
)

func TestMessagesLeaveInOrderAndLeaveNothing(t *testing.T) {
	const count = 100
	bench := contenttest.New(t)
	outboxes := outbox.New(bench.Tables, bench.Holdings)
	rung := 0
	outboxes.Await("out", func() { rung++ })
	body := bytes.Repeat([]byte("x"), 5000)
	bench.Enter(func() {
		for range count {
			outboxes.Queue("out", &events.Message{}, body)
		}
	})
	if used := bench.TotalUsage().Messages; rung != 1 || used > 2*5000 || outboxes.Find("out", count) == nil {
		t.Fatalf("the bell rang %d times, and the messages take %d bytes", rung, used)
	}
	if page := outboxes.First("out", 60, 7); len(page) != 7 || page[0].Id != 61 {
		t.Fatalf("after 60 come %v", page)
	}
	for next := uint64(1); outboxes.Len("out") > 0; {
		for _, message := range outboxes.First("out", 0, 7) {
			if message.Id != next || !bytes.Equal(message.Body, body) {
				t.Fatalf("got message %d of %d bytes; want %d", message.Id, len(message.Body), next)
			}
			next++
		}
		bench.Enter(func() { outboxes.Remove(&events.PublishesRemoved{Sink: "out", Through: next - 1}) })
	}
	if rows := bench.Tables.Rows(); rows != 0 {
		t.Errorf("%d rows are left", rows)
	}
}
