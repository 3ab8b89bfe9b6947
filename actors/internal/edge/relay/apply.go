package relay

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/messages"
)

// madeByKey, in a stream's metadata, names the broker that made it and so may trim it.
const madeByKey = "parley.broker"

// clusterReplicas is how many copies a stream gets where there are servers for them.
const clusterReplicas = 3

// MakeStreams makes the absent streams of sources that name their subjects, and checks the others.
func (r *Relay) MakeStreams(sources map[string]messages.Source, dryRun bool) *messages.Error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	subjects := map[streamName][]string{}
	for _, source := range sources {
		subjects[streamOf(&source)] = append(subjects[streamOf(&source)], source.Subjects...)
	}
	for _, name := range slices.Sorted(maps.Keys(catalog.SourcesOf(sources, r.Broker))) {
		source := sources[name]
		if err := r.prepare(ctx, name, &source, withoutCovered(subjects[streamOf(&source)]), dryRun); err != nil {
			refusal := messages.BadRequest.Errorf("stream %s of source %s: %v",
				messages.Quote(source.Stream), messages.Quote(name), r.explainSilence(err))
			refusal.Path = messages.Pointer("sources", name, "stream")
			return refusal
		}
	}
	return nil
}

func streamOf(source *messages.Source) streamName { return streamName{source.Domain, source.Stream} }

// prepare makes a source's stream with these subjects, if it is absent.
func (r *Relay) prepare(
	ctx context.Context, name string, source *messages.Source, subjects []string, dryRun bool,
) error {
	existing, err := r.openStream(ctx, streamOf(source))
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound) && (len(subjects) == 0 || dryRun):
		return nil
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return r.makeStream(ctx, streamOf(source), subjects)
	case existing == nil:
		return err
	}
	if err := checkSubjects(&existing.info.Config, source.Subjects); err != nil {
		return err
	}
	if dryRun || !existing.removesOnAck() {
		return nil
	}
	// Until the consumer is there, an interest stream drops what it is given.
	_, err = existing.ensureDurable(ctx, r.durableConfig(existing, name, source))
	return err
}

func (r *Relay) makeStream(ctx context.Context, name streamName, subjects []string) error {
	api, err := r.jetStream(name.domain)
	if err != nil {
		return err
	}
	config := jetstream.StreamConfig{
		Name: name.name, Subjects: subjects, Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew,
		Replicas: clusterReplicas, Metadata: map[string]string{madeByKey: r.Broker},
	}
	// Only the JetStream itself knows whether it is a cluster, since it may be behind a leaf node.
	_, err = api.CreateStream(ctx, config)
	switch {
	case isAPIError(err, server.JSStreamReplicasNotSupportedErr):
		config.Replicas = 1
	case isAPIError(err, server.JSNoLimitsErr) && name.domain == "" && r.Conn.ConnectedClusterName() == "":
		// A lone server looks at an account's limits for three replicas first.
		config.Replicas = 1
	case isAPIError(err, server.JSClusterNoPeersErrF) && strings.HasSuffix(err.Error(), "peers for placement"):
		// No reason follows, so no server is down or full: the cluster has only two.
		config.Replicas = 2
	case isAPIError(err, server.JSClusterNoPeersErrF), isAPIError(err, server.JSNoLimitsErr):
		return fmt.Errorf("it cannot have %d replicas; mend that, or make it yourself: %w", clusterReplicas, err)
	default:
		return err
	}
	_, err = api.CreateStream(ctx, config)
	return err
}

// withoutCovered sorts subjects, and leaves out those that another covers, which JetStream would refuse.
func withoutCovered(subjects []string) []string {
	subjects = slices.Compact(slices.Sorted(slices.Values(subjects)))
	return slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool {
		return slices.ContainsFunc(subjects, func(other string) bool {
			return other != subject && server.SubjectMatchesFilter(subject, other)
		})
	})
}

func checkSubjects(config *jetstream.StreamConfig, subjects []string) error {
	// What a stream takes from other streams, or renames, cannot be told from its own subjects.
	plain := config.Mirror == nil && len(config.Sources) == 0 && config.SubjectTransform == nil
	for _, subject := range subjects {
		if plain && !catalog.Overlaps(config.Subjects, subject) {
			return fmt.Errorf("it takes %q, so nothing would come on %q; add that to the stream",
				config.Subjects, subject)
		}
	}
	return nil
}

// coversAll reports whether patterns match all that subjects do.
func coversAll(patterns, subjects []string) bool {
	return !slices.ContainsFunc(subjects, func(subject string) bool { return !catalog.Covers(patterns, subject) })
}
