package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// durableConfig is for a source on a work-queue or interest stream. The consumer is never deleted,
// since an interest stream would drop what it has kept for it.
func (r *Relay) durableConfig(on *stream, name string, definition *messages.Source) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{
		Durable: r.consumerName(name), Description: on.owner, AckPolicy: jetstream.AckExplicitPolicy,
		FilterSubjects: withoutCovered(definition.Subjects),
	}
}

// ensureDurable returns a consumer as it is, or makes it.
func (s *stream) ensureDurable(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := s.handle.Consumer(ctx, config.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return s.handle.CreateConsumer(ctx, config)
	}
	return consumer, err
}

func filterOf(config *jetstream.ConsumerConfig) uint64 {
	return xxhash.Sum64String(config.FilterSubject + strings.Join(config.FilterSubjects, " "))
}

// attachDurable resets the source's consumer to the cursor. Left alone, it would bring what it had
// delivered before only after newer messages.
func (s *source) attachDurable(ctx context.Context) error {
	config := s.durableConfig(s.stream, s.name, &s.definition)
	if s.stream.info.Config.Retention == jetstream.WorkQueuePolicy {
		s.filter = filterOf(&config)
	}
	consumer, err := s.stream.ensureDurable(ctx, config)
	if err != nil {
		return err
	}
	steps, err := s.locateDurable(ctx, consumer)
	if err != nil {
		return err
	}
	if err := s.ingest(ctx, steps); err != nil {
		return err
	}
	if filterOf(&consumer.CachedInfo().Config) != filterOf(&config) {
		// The server takes all that lies before a consumer's place as acknowledged, on any subject.
		if _, err := s.reset(ctx, s.cursor.Sequence); err != nil {
			return err
		}
		if _, err := s.stream.handle.UpdateConsumer(ctx, config); err != nil {
			return err
		}
	}
	consumer, err = s.reset(ctx, s.cursor.Sequence)
	if err != nil {
		return err
	}
	return s.startPulling(ctx, consumer)
}

// locateDurable returns the steps that bring the cursor to where reading starts.
func (s *source) locateDurable(ctx context.Context, consumer jetstream.Consumer) ([]broker.Sourced, error) {
	old := s.cursor
	switch {
	case old.GetStream() != s.definition.Stream:
		s.moveCursor(0, time.Time{})
		return []broker.Sourced{{Cursor: s.cursor}}, nil
	case !s.isCarriedOver():
		return []broker.Sourced{s.goBack(0, time.Time{})}, nil
	case old.Filter != 0 && s.filter != 0 && old.Filter != s.filter:
		return s.widen(ctx, consumer)
	}
	readThrough := min(old.Sequence, s.stream.info.State.LastSeq)
	if floor := consumer.CachedInfo().AckFloor.Stream; floor < readThrough {
		_, firstUnread, err := s.ackStored(ctx, floor)
		if err != nil {
			return nil, err
		}
		if firstUnread != 0 {
			readThrough = min(readThrough, firstUnread-1)
		}
	}
	if readThrough < old.Sequence {
		return []broker.Sourced{s.goBack(readThrough, events.Time(old.StoredAt))}, nil
	}
	s.moveCursor(old.Sequence, events.Time(old.StoredAt))
	return nil, nil
}

// widen starts a work queue over, for the messages that wait in it on the source's new subjects.
// That takes nothing twice, once all that has been read has left the queue.
func (s *source) widen(ctx context.Context, consumer jetstream.Consumer) ([]broker.Sourced, error) {
	for again := filterOf(&consumer.CachedInfo().Config) == s.cursor.Filter; again; {
		acknowledged, _, err := s.ackStored(ctx, 0)
		if err != nil {
			return nil, err
		}
		again = acknowledged > 0
	}
	s.moveCursor(0, time.Time{})
	return []broker.Sourced{{Cursor: s.cursor}}, nil
}

// ackStored acknowledges the messages after a sequence that the broker has stored already, which a
// work queue would keep. It tells how many there were, and which message follows them, if any.
func (s *source) ackStored(ctx context.Context, after uint64) (acknowledged int, firstUnread uint64, _ error) {
	consumer, err := s.reset(ctx, after)
	if err != nil {
		return 0, 0, err
	}
	pull, err := newPuller(s.stream, consumer)
	if err != nil {
		return 0, 0, err
	}
	defer pull.close()
	err = pull.drain(ctx, func(deliveries []delivery) (bool, error) {
		// In a stream that was set back, newer messages have the sequences of those that were read.
		unread := slices.IndexFunc(deliveries, func(message delivery) bool {
			return message.sequence > s.cursor.Sequence || message.storedAt.UnixNano() > s.cursor.StoredAt
		})
		if unread >= 0 {
			firstUnread = deliveries[unread].sequence
			deliveries = deliveries[:unread]
		}
		acknowledged += len(deliveries)
		return unread < 0, acknowledge(ctx, deliveries)
	})
	return acknowledged, firstUnread, err
}

// reset makes the source's consumer go on after a sequence.
func (s *source) reset(ctx context.Context, after uint64) (jetstream.Consumer, error) {
	name := s.consumerName(s.name)
	// Behind a leaf node, a pull outlives its subscription, and would take the first messages.
	for deadline := time.Now().Add(pullWait); time.Now().Before(deadline); background.Pause(ctx, pullWait/10) {
		consumer, err := s.stream.handle.Consumer(ctx, name)
		if err != nil {
			return nil, err
		}
		if consumer.CachedInfo().NumWaiting == 0 {
			break
		}
	}
	if _, err := s.stream.handle.ResetConsumerToSequence(ctx, name, after+1); err != nil {
		return nil, fmt.Errorf("reset its consumer, which needs nats-server 2.14: %w", err)
	}
	return s.stream.handle.Consumer(ctx, name)
}

// checkNotReset notices a former leader that has reset the consumer and then pulled just as many
// messages as this one had. Those would pass for a gap.
func (s *source) checkNotReset(ctx context.Context, deliveries []delivery) error {
	acknowledged := s.pull.delivered - uint64(len(deliveries))
	gapless := deliveries[len(deliveries)-1].sequence == s.cursor.Sequence+uint64(len(deliveries))
	if !s.Shared || acknowledged == 0 || gapless {
		return nil
	}
	info, err := s.pull.consumer.Info(ctx)
	if err == nil && info.AckFloor.Consumer == 0 {
		return errLostDelivery
	}
	return err
}

// acknowledge waits for the server to confirm the last, so that a refusal shows.
func acknowledge(ctx context.Context, deliveries []delivery) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for i, message := range deliveries {
		var err error
		if i < len(deliveries)-1 {
			err = message.Ack()
		} else {
			err = message.AckSync(nats.Context(ctx))
		}
		if err != nil {
			return fmt.Errorf("acknowledge message %d: %w", message.sequence, err)
		}
	}
	return nil
}
