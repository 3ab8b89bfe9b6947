package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// consumerLifetime is how long the server keeps the consumer of a broker that died.
const consumerLifetime = time.Minute

// open finds where to go on, from the stored cursor.
func (s *source) open(ctx context.Context) (err error) {
	stored := make(chan *events.SourceAdvanced, 1)
	if err := s.Engine.Do(ctx, func(b *broker.Broker) { stored <- b.Cursor(s.name) }); err != nil {
		return err
	}
	s.cursor = <-stored
	asking, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	steps, err := s.locate(asking)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("stream %s does not exist; make it, or apply the source with its subjects", s.definition.Stream)
	} else if err != nil {
		return fmt.Errorf("open stream %s: %w", s.definition.Stream, err)
	}
	return s.ingest(ctx, steps)
}

// locate makes the consumer, and returns the steps that bring the cursor to where it starts.
func (s *source) locate(ctx context.Context) (steps []broker.Sourced, err error) {
	if s.stream, err = s.JetStream.Stream(ctx, s.definition.Stream); err != nil {
		return nil, err
	}
	info := s.stream.CachedInfo()
	if err := errors.Join(checkStream(info, nil), persistence.CheckLed(info)); err != nil {
		return nil, err
	}
	s.mutex.Lock()
	s.streamSubjects[s.name] = info.Config.Subjects
	s.mutex.Unlock()

	created, beforeFirst := info.Created.UnixNano(), max(1, info.State.FirstSeq)-1
	if s.cursor.GetStream() != s.definition.Stream {
		s.cursor = s.cursorAt(created, beforeFirst, time.Time{})
		steps = append(steps, broker.Sourced{Cursor: s.cursor})
	} else if steps, err = s.checkHistory(ctx, info); err != nil {
		return nil, err
	}
	if beforeFirst > s.cursor.Sequence {
		steps = append(steps, s.missUpTo(beforeFirst))
	}
	s.consumer, err = s.makeConsumer(ctx, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: s.cursor.Sequence + 1})
	if err != nil {
		return nil, err
	}
	s.behind = s.consumer.CachedInfo().NumPending
	// The consumer must belong to the stream that was checked.
	if again, err := s.stream.Info(ctx); err != nil || again.Created.UnixNano() != created {
		return nil, errors.Join(errors.New("it changed while it was being opened"), err)
	}
	return steps, nil
}

// checkHistory moves the cursor back, and says so, if the stream is not the one that was read.
func (s *source) checkHistory(ctx context.Context, info *jetstream.StreamInfo) ([]broker.Sourced, error) {
	old, created := s.cursor, info.Created.UnixNano()
	same := old.CreatedAt == created && info.State.LastSeq >= old.Sequence
	if old.StoredAt != 0 && old.Sequence != 0 {
		// The last message read tells best: a restored stream is new, and has the same history.
		// After a gap or a move back, the one at the cursor is older than that.
		switch last, err := s.stream.GetMsg(ctx, old.Sequence); {
		case err == nil:
			same = last.Time.UnixNano() == old.StoredAt || same && last.Time.UnixNano() < old.StoredAt
		case !errors.Is(err, jetstream.ErrMsgNotFound):
			return nil, err
		}
	}
	if same {
		s.cursor = s.cursorAt(created, old.Sequence, events.Time(old.StoredAt))
		return nil, nil
	}
	var resumeAfter uint64
	var readUpTo time.Time
	if carriedOver := old.CreatedAt == created || info.State.FirstTime.Before(info.Created); carriedOver && old.StoredAt != 0 && info.State.Msgs > 0 {
		// It was set back to an earlier copy of itself, so what is older than the cursor has been read.
		finder, err := s.makeConsumer(ctx, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: new(events.Time(old.StoredAt + 1))})
		if err != nil {
			return nil, err
		}
		resumeAfter, readUpTo = finder.CachedInfo().Delivered.Stream, events.Time(old.StoredAt)
	}
	s.cursor = s.cursorAt(created, resumeAfter, readUpTo)
	missed := fmt.Sprintf("stream %s was made anew or set back, so source %s goes on at its message %d; any that the old one had after %d were not read",
		s.definition.Stream, messages.Quote(s.name), resumeAfter+1, old.Sequence)
	return []broker.Sourced{{Cursor: s.cursor, Missed: missed}}, nil
}

func (s *source) makeConsumer(ctx context.Context, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, consumerLifetime
	config.Description = "Parley broker " + s.Broker
	return s.stream.CreateConsumer(ctx, config)
}
