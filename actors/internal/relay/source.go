package relay

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/broker"
	"github.com/parley/parley/actors/internal/catalog"
	"github.com/parley/parley/actors/internal/inbound"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

const (
	pullMessages = 4096
	// pullWait is how long a source listens before it checks that its consumer is still there.
	pullWait = time.Second
)

// source reads one stream. It reads every subject and filters by itself, so that a gap in the
// sequence always means that messages are gone. The library's ordered consumer would not do: it
// follows a stream that has been made anew from the old sequence.
type source struct {
	*Relay
	name       string
	definition messages.Source
	cursor     *events.SourceAdvanced

	// These are nil until the stream has been opened, and after any doubt.
	stream    jetstream.Stream
	consumer  jetstream.Consumer
	pull      jetstream.MessageBatch
	endPull   func()
	delivered uint64
	behind    uint64
}

func (r *Relay) runSource(ctx context.Context, name string, definition messages.Source) {
	s := &source{Relay: r, name: name, definition: definition}
	r.persist(ctx, messages.KindSource, name, func() (_ uint64, err error) {
		if s.consumer == nil {
			err = s.open(ctx)
		} else {
			err = s.read(ctx)
		}
		if err != nil {
			s.close(ctx)
		}
		return s.behind, err
	})
	s.close(ctx)
}

func (s *source) close(ctx context.Context) {
	if s.pull != nil {
		s.endPull()
	}
	if s.consumer != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pullWait)
		defer cancel()
		_ = s.stream.DeleteConsumer(ctx, s.consumer.CachedInfo().Name) // If this fails, it expires.
	}
	s.stream, s.consumer, s.pull, s.delivered = nil, nil, nil, 0
}

// read takes in the messages that have come, once there is one.
func (s *source) read(ctx context.Context) (err error) {
	if s.pull == nil {
		// The limit on bytes must exceed the largest message, or the pull would stall on it.
		pulling, cancel := context.WithTimeout(ctx, pullWait)
		if s.pull, err = s.consumer.Fetch(pullMessages, jetstream.FetchMaxBytes(int(s.JetStream.Conn().MaxPayload())+1<<20), jetstream.FetchContext(pulling)); err != nil {
			cancel()
			return fmt.Errorf("read stream %s: %w", s.definition.Stream, err)
		}
		s.endPull = cancel
	}
	message, open := <-s.pull.Messages()
	if !open {
		s.endPull()
		s.pull = nil
		return s.checkConsumer(ctx)
	}
	var steps []broker.Sourced
	for {
		if steps, err = s.addSteps(steps, message); err != nil {
			return err
		}
		if len(s.pull.Messages()) == 0 || len(steps) >= messages.SweepStep {
			return s.ingest(ctx, steps)
		}
		message = <-s.pull.Messages()
	}
}

var errLostDelivery = errors.New("a delivery was lost on the way; reading again")

func (s *source) checkConsumer(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := s.consumer.Info(ctx)
	if err != nil {
		return fmt.Errorf("read stream %s: %w", s.definition.Stream, err)
	}
	if s.behind = info.NumPending; info.Delivered.Consumer != s.delivered {
		return errLostDelivery
	}
	return nil
}

func (s *source) addSteps(steps []broker.Sourced, message jetstream.Msg) ([]broker.Sourced, error) {
	metadata, err := message.Metadata()
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", s.definition.Stream, err)
	}
	if s.delivered++; metadata.Sequence.Consumer != s.delivered || metadata.Sequence.Stream <= s.cursor.Sequence {
		return nil, errLostDelivery
	}
	if sequence := metadata.Sequence.Stream; sequence > s.cursor.Sequence+1 {
		steps = append(steps, s.missUpTo(sequence-1))
	}
	s.cursor, s.behind = s.cursorAt(s.cursor.CreatedAt, metadata.Sequence.Stream, metadata.Timestamp), metadata.NumPending
	step := broker.Sourced{Cursor: s.cursor}
	if len(s.definition.Subjects) == 0 || catalog.Covers(s.definition.Subjects, message.Subject()) {
		reader := inbound.Reader{Limits: s.Limits, Catalog: s.Engine.Catalog()}
		step.Message = reader.Read(broker.Caller{Name: messages.FromSource, Client: s.name}, &s.definition,
			&nats.Msg{Subject: message.Subject(), Header: message.Headers(), Data: message.Data()})
	}
	if last := len(steps) - 1; last >= 0 && steps[last].Message == nil && steps[last].Missed == "" {
		steps = steps[:last] // It only moved the cursor, which this step does too.
	}
	return append(steps, step), nil
}

func (s *source) missUpTo(sequence uint64) broker.Sourced {
	missed := fmt.Sprintf("messages %d to %d were removed from stream %s before source %s had read them",
		s.cursor.Sequence+1, sequence, s.definition.Stream, messages.Quote(s.name))
	s.cursor = s.cursorAt(s.cursor.CreatedAt, sequence, events.Time(s.cursor.StoredAt))
	return broker.Sourced{Cursor: s.cursor, Missed: missed}
}

func (s *source) cursorAt(createdAt int64, sequence uint64, storedAt time.Time) *events.SourceAdvanced {
	return &events.SourceAdvanced{Source: s.name, Stream: s.definition.Stream, CreatedAt: createdAt, Sequence: sequence, StoredAt: events.Nanos(storedAt)}
}

func (s *source) ingest(ctx context.Context, steps []broker.Sourced) error {
	outcome := make(chan *messages.Error, 1)
	if err := s.Engine.Do(ctx, func(b *broker.Broker) {
		if declared, found := b.Catalog().Declared().Sources[s.name]; found && reflect.DeepEqual(declared, s.definition) {
			outcome <- b.Ingest(&s.definition, steps)
		} else {
			outcome <- messages.Conflict.Errorf("the source has been changed or dropped")
		}
	}); err != nil {
		return err
	}
	if refusal := <-outcome; refusal != nil {
		return refusal
	}
	return nil
}
