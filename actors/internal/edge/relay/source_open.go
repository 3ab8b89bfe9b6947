package relay

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/messages/events"
)

var unfitForNames = regexp.MustCompile(`[^\w-]`)

// consumerName returns the name of a source's durable consumer. It must never change.
func (r *Relay) consumerName(source string) string {
	readable := unfitForNames.ReplaceAllString(r.Broker+"_"+source, "-")
	return fmt.Sprintf("parley_%.64s_%016x", readable, xxhash.Sum64String(r.Broker+" "+source))
}

// open finds where to go on, from the stored cursor.
func (s *source) open(ctx context.Context) error {
	stored := make(chan *events.SourceAdvanced, 1)
	if err := s.Engine.Do(ctx, func(b *broker.Broker) { stored <- b.Cursor(s.name) }); err != nil {
		return err
	}
	s.cursor = <-stored
	err := s.attach(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("stream %s does not exist; make it, or apply the source with its subjects",
			s.definition.Stream)
	}
	if err != nil {
		return fmt.Errorf("open stream %s: %w", s.definition.Stream, err)
	}
	return nil
}

func (s *source) attach(ctx context.Context) (err error) {
	s.stream, err = s.openStream(ctx, streamOf(&s.definition))
	if err != nil {
		return err
	}
	s.mutex.Lock()
	s.streamSubjects[s.name] = s.stream.info.Config.Subjects
	s.mutex.Unlock()

	if err := s.checkNotRestoring(ctx); err != nil {
		return err
	}
	s.filter = 0
	if s.stream.removesOnAck() {
		return s.attachDurable(ctx)
	}
	return s.attachEphemeral(ctx)
}

func (s *source) attachEphemeral(ctx context.Context) error {
	steps, err := s.locate(ctx)
	if err != nil {
		return err
	}
	name := s.consumerName(s.name)
	config := jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: s.cursor.Sequence + 1,
	}
	consumer, err := s.stream.makeEphemeral(ctx, name, config)
	if isAPIError(err, server.JSMaximumConsumersLimitErr) && s.stream.removeLeftovers(ctx, name) == nil {
		consumer, err = s.stream.makeEphemeral(ctx, name, config)
	}
	if err != nil {
		return err
	}
	if err := s.startPulling(ctx, consumer); err != nil {
		return err
	}
	return s.ingest(ctx, steps)
}

func (s *source) startPulling(ctx context.Context, consumer jetstream.Consumer) error {
	pull, err := newPuller(s.stream, consumer)
	if err != nil {
		return err
	}
	s.pull = pull
	// The consumer must belong to the stream that was checked.
	again, err := s.stream.handle.Info(ctx)
	if err == nil && again.Created.UnixNano() != s.stream.created() {
		return errors.New("it changed while it was being opened")
	}
	return err
}

// locate returns the steps that bring the cursor to where reading starts.
func (s *source) locate(ctx context.Context) (steps []broker.Sourced, err error) {
	beforeFirst := max(1, s.stream.info.State.FirstSeq) - 1
	if s.cursor.GetStream() != s.definition.Stream {
		s.moveCursor(beforeFirst, time.Time{})
		return []broker.Sourced{{Cursor: s.cursor}}, nil
	}
	steps, err = s.checkHistory(ctx)
	if err == nil && beforeFirst > s.cursor.Sequence && startIsLost(s.stream) {
		steps = append(steps, s.missUpTo(beforeFirst))
	}
	return steps, err
}

// checkHistory moves the cursor back, and says so, if the stream is not the one that was read.
func (s *source) checkHistory(ctx context.Context) ([]broker.Sourced, error) {
	old := s.cursor
	state := &s.stream.info.State
	readUpTo := events.Time(old.StoredAt)
	same := old.CreatedAt == s.stream.created() && state.LastSeq >= old.Sequence
	if old.StoredAt != 0 && old.Sequence != 0 {
		// The last message read tells best: a restored stream is new, and has the same history.
		// After a gap or a move back, the one at the cursor is older than that.
		err := s.stream.scan(ctx, allSubjects, old.Sequence, old.Sequence, func(last scanned) {
			same = last.storedAt.Equal(readUpTo) || same && last.storedAt.Before(readUpTo)
		})
		if err != nil {
			return nil, err
		}
	}
	if same {
		s.moveCursor(old.Sequence, readUpTo)
		return nil, nil
	}
	if !s.isCarriedOver() || old.StoredAt == 0 || state.Msgs == 0 {
		return []broker.Sourced{s.goBack(0, time.Time{})}, nil
	}
	// It was set back to an earlier copy of itself, so what is older than the cursor has been read.
	resumeAfter, err := s.stream.lastStoredBy(ctx, readUpTo)
	if err != nil {
		return nil, err
	}
	return []broker.Sourced{s.goBack(resumeAfter, readUpTo)}, nil
}
