package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

func (c *commit) publish(op *messages.Op) *messages.Error {
	sink, refusal := c.catalog.Sink(op.Subject)
	if refusal == nil {
		form, body := events.StoredBody(&op.Body)
		message := &events.Message{SentAt: c.now, Form: form, Headers: op.Headers, Subject: op.Subject}
		c.outboxes.Queue(sink, message, body)
	}
	return refusal
}

// Outbox returns the first messages that wait under a sink after an id, and whether more follow. If
// there are none, ring is called when there may be; it must not block.
func (b *Broker) Outbox(sink string, after uint64, most int, ring func()) (waiting []*content.Loaded, more bool) {
	b.mustRun(func() {
		waiting = b.outboxes.First(sink, after, most)
		more = len(waiting) > 0 && waiting[len(waiting)-1].Id < b.outboxes.LastID(sink)
	})
	if len(waiting) == 0 {
		b.outboxes.Await(sink, ring)
	}
	return waiting, more
}

// LastInOutbox returns the id of the last message that waits under a sink, or zero.
func (b *Broker) LastInOutbox(sink string) (id uint64) {
	b.mustRun(func() { id = b.outboxes.LastID(sink) })
	return id
}

// Backlog is all that waited under a sink at one moment. Another goroutine may read it, and must close it.
type Backlog struct {
	*Image
	Now  time.Time
	sink string
}

// Backlog costs what [Broker.Freeze] does.
func (b *Broker) Backlog(sink string) Backlog { return Backlog{b.Freeze(), b.Now(), sink} }

// Holds reports whether a message with this id and time was waiting.
func (l Backlog) Holds(id uint64, sentAt int64) (held bool, _ error) {
	err := l.read(func(frozen *parts) {
		message := frozen.outboxes.Find(l.sink, id)
		held = message != nil && message.SentAt == sentAt
	})
	return held, err
}

// Published removes a sink's messages up to and with this one, which their stream has stored.
func (b *Broker) Published(sink string, through uint64) {
	b.mustRun(func() {
		if first := b.outboxes.Head(sink); first == nil || first.Id > through {
			return
		}
		b.mustMakeEntry(&events.Cause{Name: messages.ToSink, Verb: string(messages.VerbSink)}, func() {
			b.outboxes.Remove(&events.PublishesRemoved{Sink: sink, Through: through})
		}, nil)
	})
}

func (b *Broker) skipPublishes(caller *Caller, request *messages.Skip) *messages.Error {
	if refusal := b.checkSkipPublishes(request); refusal != nil {
		return refusal
	}
	sink := request.Sink
	left := b.outboxes.Len(sink)
	if !request.All {
		left = min(left, 1)
	}
	if request.DryRun {
		b.answerAffected(caller, &tally{Count: left})
		return nil
	}
	reason := cmp.Or(b.reports[relayName{messages.KindSink, sink}].Problem, "skipped by an operator")
	b.bulk(caller, messages.VerbSkip, func(affected *tally) (bool, *messages.Error) {
		skipped := b.outboxes.First(sink, 0, min(left, messages.SweepStep))
		for _, message := range skipped {
			affected.add(message.Subject)
			death := &events.Death{
				Service: messages.ToSink, Cause: string(messages.DeadSkipped), Reason: reason, At: b.now,
			}
			b.dead.Bury(death, message, nil)
			b.outboxes.Remove(&events.PublishesRemoved{Sink: sink, Through: message.Id, Skipped: true})
		}
		left -= len(skipped)
		return left <= 0 || len(skipped) == 0, nil
	})
	return nil
}

func (b *Broker) checkSkipPublishes(request *messages.Skip) *messages.Error {
	sink := request.Sink
	sinks := b.catalog.Declared().Sinks
	first := b.outboxes.Head(sink)
	switch {
	case !slices.Contains(sinks, sink):
		return messages.NotFound.Errorf("there is no sink %s%s", messages.Quote(sink), messages.Suggest(sink, sinks))
	case request.Service+request.Group+request.Prefix+request.Reason != "":
		return messages.BadRequest.Errorf("sink goes only with message or all, and dry_run")
	case request.Message != "" && request.All:
		return messages.BadRequest.Errorf("give only one of message and all")
	case request.Message != "" && (first == nil || request.Message != first.WireID()):
		return messages.Conflict.Errorf("message %s is not the first of sink %s, so nothing was skipped; "+
			"see parley status", messages.Quote(request.Message), messages.Quote(sink))
	}
	return nil
}

func (b *Broker) sinkStatuses(pager *pager) (statuses []messages.SinkStatus) {
	for _, sink := range b.catalog.Declared().Sinks {
		status := messages.SinkStatus{Subject: sink}
		if first := b.outboxes.Head(sink); first != nil {
			status.Depth = b.outboxes.Len(sink)
			status.OldestWait = b.age(first.Arrival())
			status.Message = first.WireID()
			status.Problem = b.reports[relayName{messages.KindSink, sink}].Problem
		}
		pager.spend(jsonsize.Measure(&status))
		statuses = append(statuses, status)
	}
	return statuses
}
