package relay

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/edge/checks"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// source reads one stream. With limits retention it reads every subject and filters by itself, so
// that a gap in the sequence means that messages are gone. The library's ordered consumer would
// not do: it follows a stream that has been made anew from the old sequence.
type source struct {
	*Relay
	name       string
	definition messages.Source
	cursor     *events.SourceAdvanced
	stream     *stream
	// filter is for the cursor, and zero unless the stream is a work queue.
	filter uint64
	// pull is nil until the stream has been opened, and after any error.
	pull   *puller
	behind uint64
	// seen is for a stream that has taken the place of the one that was read.
	seen extent
}

func (r *Relay) runSource(ctx context.Context, name string, definition messages.Source) {
	s := &source{Relay: r, name: name, definition: definition}
	reconnects := r.Conn.StatusChanged(nats.CONNECTED)
	defer r.Conn.RemoveStatusListener(reconnects)
	for ctx.Err() == nil {
		stop := background.Spawn(ctx, s.run)
		select {
		case <-reconnects:
			// What was asked of the old connection will never be answered.
		case <-ctx.Done():
		}
		stop()
	}
}

func (s *source) run(ctx context.Context) {
	s.runWithRetries(ctx, messages.KindSource, s.name, func() (uint64, error) {
		err := s.step(ctx)
		if err != nil {
			s.close(ctx)
		}
		return s.behind, err
	})
	s.close(ctx)
}

// step always ends with a read, so that opening the stream does not clear a problem that remains.
func (s *source) step(ctx context.Context) error {
	if s.pull == nil {
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	deliveries, err := s.pull.next(ctx)
	if err == nil && len(deliveries) > 0 {
		err = s.take(ctx, deliveries)
	}
	s.behind = s.pull.pending
	if err != nil {
		return fmt.Errorf("read stream %s: %w", s.definition.Stream, err)
	}
	return nil
}

func (s *source) close(ctx context.Context) {
	if s.pull == nil {
		return
	}
	s.pull.close()
	if !s.stream.removesOnAck() {
		s.stream.removeEphemeral(ctx, s.pull.name())
	}
	s.pull = nil
}

// take stores messages, each together with its cursor.
func (s *source) take(ctx context.Context, deliveries []delivery) error {
	if s.stream.removesOnAck() {
		if err := s.checkNotReset(ctx, deliveries); err != nil {
			return err
		}
	}
	steps := make([]broker.Sourced, 0, len(deliveries))
	for _, message := range deliveries {
		if message.sequence <= s.cursor.Sequence {
			return errLostDelivery
		}
		if message.sequence > s.cursor.Sequence+1 && gapsAreLosses(s.stream) {
			steps = append(steps, s.missUpTo(message.sequence-1))
		}
		if last := len(steps) - 1; last >= 0 && steps[last].Message == nil && steps[last].Missed == "" {
			steps = steps[:last] // It only moved the cursor, which this step does too.
		}
		s.advance(message)
		steps = append(steps, broker.Sourced{Cursor: s.cursor, Message: s.read(message.Msg)})
	}
	checks.FinishAll(s.Logger, steps)
	if err := s.ingestWithinQuota(ctx, steps); err != nil || !s.stream.removesOnAck() {
		return err
	}
	return acknowledge(ctx, deliveries)
}

func (s *source) advance(message delivery) {
	storedAt := message.storedAt
	if latest := events.Time(s.cursor.StoredAt); s.stream.removesOnAck() && latest.After(storedAt) {
		// Here the time tells what has been read, so it must not go back with a server's clock.
		storedAt = latest
	}
	s.moveCursor(message.sequence, storedAt)
}

func (s *source) moveCursor(sequence uint64, storedAt time.Time) {
	s.cursor = &events.SourceAdvanced{
		Source: s.name, Stream: s.stream.name, CreatedAt: s.stream.created(),
		Sequence: sequence, StoredAt: events.Nanos(storedAt), Filter: s.filter,
	}
}

// ingestWithinQuota keeps pace with the workers of a service that is at its quota. Only a refusal that
// lasts is returned, since that shows as a problem and has the stream opened again after a pause.
func (s *source) ingestWithinQuota(ctx context.Context, steps []broker.Sourced) error {
	const leastPause, mostPause = 2 * time.Millisecond, 256 * time.Millisecond
	for pause := leastPause; ; pause *= 2 {
		err := s.ingest(ctx, steps)
		if !errors.Is(err, messages.Full) || pause > mostPause {
			return err
		}
		background.Pause(ctx, pause)
		reached := make(chan uint64, 1)
		if err := s.Engine.Do(ctx, func(b *broker.Broker) { reached <- b.Cursor(s.name).GetSequence() }); err != nil {
			return err
		}
		for sequence := <-reached; len(steps) > 0 && steps[0].Cursor.Sequence <= sequence; {
			steps = steps[1:]
			pause = leastPause / 2
		}
	}
}

func (s *source) ingest(ctx context.Context, steps []broker.Sourced) error {
	// A topic makes many posts of each message.
	receivers := s.Engine.Catalog().Receivers(s.definition.To)
	for some := range slices.Chunk(steps, messages.MaxOps/len(receivers)) {
		if err := s.ingestAtOnce(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) ingestAtOnce(ctx context.Context, steps []broker.Sourced) error {
	outcome := make(chan *messages.Error, 1)
	if err := s.Engine.Do(ctx, func(b *broker.Broker) {
		declared, found := b.Catalog().Declared().Sources[s.name]
		if found && reflect.DeepEqual(declared, s.definition) {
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
