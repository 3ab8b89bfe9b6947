package relay

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

const (
	shortestTrimInterval = 100 * time.Millisecond
	longestTrimInterval  = time.Minute
)

// reader is a source, and how far it has come.
type reader struct {
	messages.Source
	cursor *events.SourceAdvanced
}

func (r *Relay) keepTrimming(ctx context.Context) {
	interval := min(max(r.History/10, shortestTrimInterval), longestTrimInterval)
	background.Every(ctx, interval, func() {
		if err := r.trim(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrStopped) {
			r.Logger.Warn("cannot trim a source's stream", "error", r.explainSilence(err))
		}
	})
}

// trim removes, from the streams that this broker made and alone reads, what all its sources have
// read and is older than the history. Until then, a restored backup can read it again.
func (r *Relay) trim(ctx context.Context) error {
	if len(r.Engine.Catalog().Declared().Sources) == 0 {
		return nil
	}
	var cutoff time.Time
	readers := map[string][]reader{}
	streams := map[streamName]bool{}
	if err := r.Engine.Do(ctx, func(b *broker.Broker) {
		cutoff = b.Now().Add(-r.History)
		for name, source := range b.Catalog().Declared().Sources {
			readers[source.Stream] = append(readers[source.Stream], reader{source, b.Cursor(name)})
			streams[streamOf(&source)] = true
		}
	}); err != nil {
		return err
	}
	var failures []error
	for name := range streams {
		// If it cannot be opened, its sources show why.
		if opened, err := r.openStream(ctx, name); err == nil && opened.info.Config.Metadata[madeByKey] == r.Broker {
			failures = append(failures, opened.trim(ctx, readers[name.name], cutoff))
		}
	}
	return errors.Join(failures...)
}

// trim is given all the sources that name a stream like this one, in whichever domain.
func (s *stream) trim(ctx context.Context, readers []reader, cutoff time.Time) error {
	state := &s.info.State
	through := state.LastSeq
	var subjects []string
	for _, source := range readers {
		if source.cursor.GetStream() != s.name {
			return nil
		}
		if source.cursor.CreatedAt != s.created() {
			if source.Domain == s.domain {
				return nil
			}
			continue
		}
		through = min(through, source.cursor.Sequence)
		// In a stream that was set back, newer messages have the sequences of those that were read.
		if readUpTo := events.Time(source.cursor.StoredAt); readUpTo.Before(cutoff) {
			cutoff = readUpTo
		}
		subjects = append(subjects, source.Subjects...)
		if len(source.Subjects) == 0 {
			subjects = append(subjects, allSubjects)
		}
	}
	if s.removesOnAck() || state.Msgs == 0 || state.FirstSeq > through || state.FirstTime.After(cutoff) {
		return nil
	}
	shared, err := s.hasOtherConsumers(ctx)
	if err != nil || shared {
		return err
	}
	lastOld, err := s.lastStoredBy(ctx, cutoff)
	if err != nil || lastOld < state.FirstSeq {
		return err
	}
	return s.purge(ctx, subjects, min(through, lastOld))
}

func (s *stream) hasOtherConsumers(ctx context.Context) (found bool, _ error) {
	consumers := s.handle.ListConsumers(ctx)
	own := 0
	for consumer := range consumers.Info() {
		if consumer.Config.Description == s.owner {
			own++
		} else {
			found = true
		}
	}
	// The list leaves out a consumer whose server does not answer.
	return found || own < s.info.State.Consumers, consumers.Err()
}

// purge leaves the messages on other subjects, which no source has taken.
func (s *stream) purge(ctx context.Context, subjects []string, through uint64) error {
	before := jetstream.WithPurgeSequence(through + 1)
	if coversAll(subjects, s.info.Config.Subjects) {
		return s.handle.Purge(ctx, before)
	}
	for _, subject := range withoutCovered(subjects) {
		if err := s.handle.Purge(ctx, before, jetstream.WithPurgeSubject(subject)); err != nil {
			return err
		}
	}
	return nil
}
