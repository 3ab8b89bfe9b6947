package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/host/background"
)

var errNotStored = errors.New("the stream takes it for a duplicate, but has not stored it")

// publish sends one window of the waiting messages, and returns how many are stored, counted from the first. A window
// that was refused in part is no error: the rest is sent again in smaller windows. Only a window of one message
// returns its refusal.
func (s *sink) publish(ctx context.Context, to *target, waiting []*content.Loaded) (stored int, _ error) {
	// A window that is under way is not cancelled, so that a clean stop knows what was stored.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	to.forgetOldRaces()
	if s.needsFence(to, waiting[0]) && to.isContested() {
		// With no condition, a leader that froze would repeat the whole window.
		waiting = waiting[:1]
	}
	w := to.windowOf(waiting)
	outgoing := &nats.Msg{Header: nats.Header{}}
	w.fill(outgoing, 0, s.Broker)
	if err := s.fence(ctx, to, outgoing, waiting[0]); err != nil {
		return 0, err
	}
	s.tried = max(s.tried, w.messages[len(w.messages)-1].Id)
	if to.info.Config.NoAck {
		return s.publishUnanswered(ctx, to, outgoing, waiting[0])
	}

	began := time.Now()
	got, err := s.exchange(to, &w, outgoing)
	to.settled = err == nil
	stored = got.confirmed
	if w.answerLastOnly {
		stored *= len(w.messages)
	}
	to.pace.adjust(len(w.messages), stored, time.Since(began))
	switch {
	case err != nil, got.irregular, w.answerLastOnly && w.binding == chained && stored == 0:
		// More may be stored than was counted.
		to.invalidate()
	case stored > 0:
		to.checked = got.sequence
	}
	switch {
	case err != nil:
		return stored, err
	case stored == 0 && isFenced(got.refusal):
		return 0, errOvertaken
	case len(w.messages) == 1:
		return stored, got.refusal
	}
	return stored, nil
}

// answers is what a stream said to a window. It stores no message without those before it, so it is
// enough to count the confirmations.
type answers struct {
	confirmed int
	// sequence is the highest that was confirmed.
	sequence uint64
	// refusal is the first that came.
	refusal error
	// irregular tells that another stream answered, or that a message was stored after a refused one,
	// as when another leader had stored that.
	irregular bool
}

// exchange sends a window, whose first message is in outgoing. An error means that answers are missing.
func (s *sink) exchange(to *target, w *window, outgoing *nats.Msg) (answers, error) {
	// Plain subscribers, and the streams of other domains, may answer too.
	const answerers = 4
	replies := make(chan *nats.Msg, answerers*(w.answerCount()+1))
	inbox, err := s.Conn.ChanSubscribe(s.Conn.NewInbox(), replies)
	if err != nil {
		return answers{}, err
	}
	defer func() { _ = inbox.Unsubscribe() }() // It fails only if the connection is closed.
	awaited := 0
	var unsent error
	for i := range w.messages {
		if i > 0 {
			w.fill(outgoing, i, s.Broker)
		}
		if i == len(w.messages)-w.answerCount() {
			outgoing.Reply = inbox.Subject
		}
		unsent = s.Conn.PublishMsg(outgoing)
		if unsent != nil {
			break
		}
		if outgoing.Reply != "" {
			awaited++
		}
	}
	got, err := to.await(replies, awaited, len(w.messages) == 1)
	got.refusal = cmp.Or(got.refusal, unsent)
	return got, err
}

// await gives up when the stream has been silent for a while. With anyStream it takes the answers of other streams
// too. That is for a single message, since a subject mapping can lead it to another stream.
func (t *target) await(replies <-chan *nats.Msg, awaited int, anyStream bool) (got answers, _ error) {
	silence := time.NewTicker(requestTimeout)
	defer silence.Stop()
	var answer struct {
		Stream   string              `json:"stream"`
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	for awaitedBefore := awaited; awaited > 0; {
		var reply *nats.Msg
		select {
		case reply = <-replies:
		case <-silence.C:
			if awaited == awaitedBefore && len(replies) == 0 {
				return got, context.DeadlineExceeded
			}
			awaitedBefore = awaited
			continue
		}
		if len(reply.Data) == 0 && reply.Header.Get("Status") == "503" {
			return got, jetstream.ErrNoStreamResponse
		}
		answer.Stream = ""
		answer.Error = nil
		if json.Unmarshal(reply.Data, &answer) != nil || answer.Stream == "" {
			continue
		}
		if answer.Stream != t.name && !anyStream {
			continue
		}
		awaited--
		switch {
		case answer.Error == nil && answer.Sequence == 0:
			// The stream has only noted the id, as it does for a chain that reaches it just after it gains replicas.
			got.refusal = cmp.Or(got.refusal, errNotStored)
		case answer.Error == nil:
			got.confirmed++
			got.irregular = got.irregular || got.refusal != nil || answer.Stream != t.name
			got.sequence = max(got.sequence, answer.Sequence)
		case got.refusal == nil:
			got.refusal = answer.Error
		}
	}
	return got, nil
}

// publishUnanswered is for a no_ack stream, in which the message has to be looked for.
func (s *sink) publishUnanswered(
	ctx context.Context, to *target, outgoing *nats.Msg, message *content.Loaded,
) (stored int, _ error) {
	if to.removesOnAck() {
		return 0, fmt.Errorf("stream %s has no_ack and keeps only unread messages, so it cannot confirm one; "+
			"turn no_ack off", to.name)
	}
	if err := s.Conn.PublishMsg(outgoing); err != nil {
		return 0, err
	}
	before := to.checked
	for pause := time.Millisecond; pause < longestPause; pause *= 2 {
		if err := s.catchUp(ctx, to, message, func(id publishID) bool { return id == idOf(message) }); err != nil {
			return 0, err
		}
		if s.stored >= message.Id {
			to.settled = true
			return 1, nil
		}
		background.Pause(ctx, pause)
	}
	if isConditional(outgoing) && to.checked > before {
		return 0, errOvertaken
	}
	return 0, fmt.Errorf("stream %s has not stored it, and with no_ack does not say why; check its limits", to.name)
}
