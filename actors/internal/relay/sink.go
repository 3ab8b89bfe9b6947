package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/background"
	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/content"
	"github.com/parley/parley/messages"
)

// sink publishes the messages of one outbox.
type sink struct {
	*Relay
	name string
	bell chan struct{}
	// stored is the id of the last message that its stream is known to hold.
	stored uint64
	// tried is the highest id that this leader, or an earlier one, may have published.
	tried   uint64
	targets map[streamName]*target
}

func (r *Relay) runSink(ctx context.Context, name string) {
	s := &sink{Relay: r, name: name, bell: make(chan struct{}, 1), targets: map[streamName]*target{}}
	if r.Engine.Do(ctx, func(b *broker.Broker) { s.tried = b.LastInOutbox(name) }) != nil {
		return
	}
	r.persist(ctx, messages.KindSink, name, func() (uint64, error) { return 0, s.step(ctx) })
	// This spares the next leader a search of the stream.
	_ = r.Engine.Do(context.WithoutCancel(ctx), func(b *broker.Broker) { b.Published(name, s.stored) })
}

// step returns once a message has been stored or none waits, so that a problem shows until then.
func (s *sink) step(ctx context.Context) error {
	for before := s.stored; s.stored == before; {
		asked := time.Now()
		waiting, err := s.waiting(ctx)
		if err != nil {
			return err
		}
		if len(waiting) == 0 {
			select {
			case <-s.bell:
			case <-ctx.Done():
			}
			return nil
		}
		if err := s.publishAll(ctx, waiting, asked); err != nil {
			return err
		}
	}
	return nil
}

// waiting records what has been stored, and returns the next messages. That it returns shows that
// this broker still leads.
func (s *sink) waiting(ctx context.Context) ([]*content.Loaded, error) {
	found := make(chan []*content.Loaded, 1)
	stored := s.stored
	if err := s.Engine.Do(ctx, func(b *broker.Broker) {
		b.Published(s.name, stored)
		found <- b.Outbox(s.name, func() { background.Signal(s.bell) })
	}); err != nil {
		return nil, err
	}
	return <-found, nil
}

// publishAll stops early, with no error, when the broker must be asked again.
func (s *sink) publishAll(ctx context.Context, waiting []*content.Loaded, asked time.Time) error {
	// One at a time: of several in flight, a later one could be stored while an earlier is refused.
	for _, message := range waiting {
		if ctx.Err() != nil || s.Shared && time.Since(asked) > leaderLease {
			return ctx.Err()
		}
		to, err := s.targetOf(ctx, message.Subject)
		if err != nil {
			return err
		}
		if !to.current {
			return s.resume(ctx, to, message)
		}
		err = s.publish(ctx, to, message)
		if errors.Is(err, errOvertaken) {
			return s.giveWay(ctx, to, message)
		}
		if err != nil {
			to.distrust()
			return fmt.Errorf("publish to %q: %w", message.Subject, err)
		}
	}
	return nil
}

func (s *sink) publish(ctx context.Context, to *target, message *content.Loaded) error {
	// A publish that is under way is seen through, so that a clean stop knows its fate.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	header := nats.Header{messages.HeaderID: {idOf(message).spell(s.Broker)}}
	for name, value := range message.Headers {
		header.Set(name, value)
	}
	outgoing := &nats.Msg{Subject: message.Subject, Header: header, Data: message.Body}
	if err := s.fence(ctx, to, outgoing); err != nil {
		return err
	}
	s.tried = max(s.tried, message.Id)
	if to.info.Config.NoAck {
		return s.publishUnanswered(ctx, to, outgoing, message)
	}
	ack, err := to.api.PublishMsg(ctx, outgoing, jetstream.WithRetryAttempts(0))
	if isFenced(err) {
		return errOvertaken
	}
	if err != nil {
		return err
	}
	s.stored = message.Id
	if ack.Stream == to.name {
		to.checked = ack.Sequence
	} else {
		to.distrust()
	}
	return nil
}

// publishUnanswered is for a no_ack stream, in which the message has to be looked for.
func (s *sink) publishUnanswered(ctx context.Context, to *target, outgoing *nats.Msg, message *content.Loaded) error {
	if to.removesOnAck() {
		return fmt.Errorf("stream %s has no_ack and keeps only unread messages, so it cannot confirm one; "+
			"turn no_ack off", to.name)
	}
	if err := s.Conn.PublishMsg(outgoing); err != nil {
		return err
	}
	before := to.checked
	for pause := time.Millisecond; pause < lastPause; pause *= 2 {
		if err := s.catchUp(ctx, to, message, func(id publishID) bool { return id == idOf(message) }); err != nil {
			return err
		}
		if s.stored >= message.Id {
			return nil
		}
		background.Pause(ctx, pause)
	}
	if isConditional(outgoing) && to.checked > before {
		return errOvertaken
	}
	return fmt.Errorf("stream %s has not stored it, and with no_ack does not say why; check its limits", to.name)
}
