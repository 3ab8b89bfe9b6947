package relay

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/background"
	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/group"
	"github.com/parley/parley/messages"
)

// sink publishes the messages of one outbox.
type sink struct {
	*Relay
	name string
	bell chan struct{}
	// stored is the id of the last message that its stream has confirmed.
	stored uint64
	// trusted is false until a stream is known to be there.
	trusted bool
}

func (r *Relay) runSink(ctx context.Context, name string) {
	s := &sink{Relay: r, name: name, bell: make(chan struct{}, 1)}
	r.persist(ctx, messages.KindSink, name, func() (uint64, error) { return 0, s.step(ctx) })
	// Without this, a restart after the stream's duplicate window would publish them again.
	_ = r.Engine.Do(context.WithoutCancel(ctx), func(b *broker.Broker) { b.Published(name, s.stored) })
}

func (s *sink) step(ctx context.Context) error {
	found, stored := make(chan []*group.Message, 1), s.stored
	if err := s.Engine.Do(ctx, func(b *broker.Broker) {
		b.Published(s.name, stored)
		found <- b.Outbox(s.name, func() { background.Signal(s.bell) })
	}); err != nil {
		return err
	}
	waiting := <-found
	if len(waiting) == 0 {
		select {
		case <-s.bell:
		case <-ctx.Done():
		}
	}
	// One at a time: of several in flight, a later one could be stored while an earlier is refused.
	for _, message := range waiting {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := s.publish(ctx, message)
		if s.trusted = err == nil; err != nil {
			return err
		}
		s.stored = message.Id
	}
	return nil
}

func (s *sink) publish(ctx context.Context, message *group.Message) error {
	// A publish that is under way is seen through, so that a clean stop knows its fate.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if !s.trusted {
		// Plain subscribers would get every attempt, and hide that there is no stream.
		if _, err := s.JetStream.StreamNameBySubject(ctx, message.Subject); errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("no stream takes subject %q; make one", message.Subject)
		} else if err != nil {
			return unanswered(err)
		}
	}
	// The time tells the message from one of an earlier broker with the same name.
	header := nats.Header{messages.HeaderID: {fmt.Sprintf("parley.%s.%d.%d", s.Broker, message.Id, message.SentAt)}}
	for name, value := range message.Headers {
		header.Set(name, value)
	}
	if _, err := s.JetStream.PublishMsg(ctx, &nats.Msg{Subject: message.Subject, Header: header, Data: message.Body}, jetstream.WithRetryAttempts(0)); err != nil {
		return fmt.Errorf("publish to %q: %w", message.Subject, err)
	}
	return nil
}
