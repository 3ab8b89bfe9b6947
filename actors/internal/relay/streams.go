package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/catalog"
	"github.com/parley/parley/messages"
)

// MakeStreams makes the absent streams of sources that name their subjects, and checks the others.
func (r *Relay) MakeStreams(sources map[string]messages.Source, dryRun bool) *messages.Error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	names, subjects := slices.Sorted(maps.Keys(sources)), map[string][]string{}
	for _, name := range names {
		subjects[sources[name].Stream] = append(subjects[sources[name].Stream], sources[name].Subjects...)
	}
	for _, name := range names {
		if err := r.makeStream(ctx, sources[name].Stream, subjects[sources[name].Stream], dryRun); err != nil {
			refusal := messages.BadRequest.Errorf("stream %s of source %s: %v", messages.Quote(sources[name].Stream), messages.Quote(name), err)
			refusal.Path = messages.Pointer("sources", name, "stream")
			return refusal
		}
	}
	return nil
}

func (r *Relay) makeStream(ctx context.Context, name string, subjects []string, dryRun bool) error {
	stream, err := r.JetStream.Stream(ctx, name)
	switch {
	case err == nil:
		return checkStream(stream.CachedInfo(), subjects)
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return unanswered(err)
	case len(subjects) == 0 || dryRun:
		return nil
	}
	// JetStream refuses subjects that overlap, as those of two sources may.
	subjects = slices.Compact(slices.Sorted(slices.Values(subjects)))
	widest := slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool {
		return slices.ContainsFunc(subjects, func(other string) bool { return other != subject && server.SubjectMatchesFilter(subject, other) })
	})
	_, err = r.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: widest, Replicas: r.Replicas, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew})
	return err
}

// unanswered explains why a question to JetStream failed.
func unanswered(err error) error {
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return errors.New("the broker's NATS, or its account there, has no JetStream; enable it")
	}
	return fmt.Errorf("ask JetStream: %w", err)
}

func checkStream(info *jetstream.StreamInfo, subjects []string) error {
	if info.Config.Retention != jetstream.LimitsPolicy {
		return errors.New("a source needs a stream with limits retention, which keeps messages while the broker is down")
	}
	// What a stream takes from other streams, or renames, cannot be told from its own subjects.
	plain := info.Config.Mirror == nil && len(info.Config.Sources) == 0 && info.Config.SubjectTransform == nil
	for _, subject := range subjects {
		if plain && !catalog.Overlaps(info.Config.Subjects, subject) {
			return fmt.Errorf("it takes %q, so nothing would come on %q; add that to the stream", info.Config.Subjects, subject)
		}
	}
	return nil
}
