// Package relay joins a broker to its users' JetStream streams: sources read from them, and sinks
// publish to them. Each has a goroutine, so one that is stuck holds up nothing else.
package relay

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/messages"
)

const (
	// requestTimeout bounds each request to JetStream.
	requestTimeout = 5 * time.Second
	shortestPause  = 20 * time.Millisecond
	longestPause   = time.Second
)

// Config holds the parts of a relay.
type Config struct {
	Conn   *nats.Conn
	Engine *engine.Engine
	Broker string
	Limits func() messages.Limits
	Logger *slog.Logger
	// History is how long a stream that apply made keeps what has been read.
	History time.Duration
	// PulledBytes bounds what the sources together have pulled and not yet stored. Zero means the most.
	PulledBytes int
	// Shared tells that another leader is possible.
	Shared bool
	// Off runs no source and no sink.
	Off bool
}

// Relay runs the sources and sinks that the catalog names.
type Relay struct {
	Config
	stop  func()
	pulls *pullShare

	mutex sync.RWMutex
	// streamSubjects has, for each source, the subjects that its stream takes.
	streamSubjects map[string][]string
}

// Start runs a relay until Stop.
func Start(config Config) *Relay {
	r := &Relay{Config: config, streamSubjects: map[string][]string{}}
	r.pulls = newPullShare(&config)
	r.stop = func() {}
	if !config.Off {
		r.stop = background.Spawn(context.Background(), r.follow, r.keepTrimming)
	}
	return r
}

// Stop returns when every source and sink has stopped.
func (r *Relay) Stop() { r.stop() }

// Covers reports whether what is published to a subject would enter a source or a sink's stream.
func (r *Relay) Covers(subject string) bool {
	declared := r.Engine.Catalog().Declared()
	if len(declared.Sources) == 0 {
		return catalog.Covers(declared.Sinks, subject)
	}
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	for name, source := range declared.Sources {
		if catalog.Covers(source.Subjects, subject) || catalog.Covers(r.streamSubjects[name], subject) {
			return true
		}
	}
	return catalog.Covers(declared.Sinks, subject)
}

// follow keeps a goroutine for each source and sink in the catalog.
func (r *Relay) follow(ctx context.Context) {
	sources := runners[messages.Source]{}
	sinks := runners[struct{}]{}
	for {
		var declared *messages.Catalog
		if r.Engine.Do(ctx, func(b *broker.Broker) { declared = b.Catalog().Declared() }) != nil {
			break
		}
		wanted := map[string]struct{}{}
		for _, sink := range declared.Sinks {
			wanted[sink] = struct{}{}
		}
		sources.reconcile(ctx, catalog.SourcesOf(declared.Sources, r.Broker), r.runSource)
		sinks.reconcile(ctx, wanted, func(ctx context.Context, name string, _ struct{}) { r.runSink(ctx, name) })
		select {
		case <-r.Engine.CatalogChanged():
		case <-ctx.Done():
		}
	}
	sources.reconcile(ctx, nil, nil)
	sinks.reconcile(ctx, nil, nil)
}

// runners holds goroutines by name, each with the definition that it was started for.
type runners[Definition any] map[string]runner[Definition]

type runner[Definition any] struct {
	definition Definition
	stop       func()
}

// reconcile stops the goroutines whose definition has changed or gone, and starts those that are missing.
func (r runners[Definition]) reconcile(
	ctx context.Context, wanted map[string]Definition, run func(context.Context, string, Definition),
) {
	for name, running := range r {
		if definition, found := wanted[name]; !found || !reflect.DeepEqual(definition, running.definition) {
			running.stop()
			delete(r, name)
		}
	}
	for name, definition := range wanted {
		if _, running := r[name]; !running {
			stop := background.Spawn(ctx, func(ctx context.Context) { run(ctx, name, definition) })
			r[name] = runner[Definition]{definition, stop}
		}
	}
}

// runWithRetries calls step until the context ends. A failure shows in status, and is followed by a pause.
func (r *Relay) runWithRetries(
	ctx context.Context, kind messages.ObjectKind, name string, step func() (behind uint64, err error),
) {
	var shown broker.Report
	show := func(report broker.Report) {
		if report == shown {
			return
		}
		if !r.Engine.Submit(engine.Task{Run: func(b *broker.Broker) { b.Report(kind, name, report) }}) {
			return
		}
		if report.Problem != "" && report.Problem != shown.Problem {
			r.Logger.Warn("a "+string(kind)+" is held up", "name", name, "problem", report.Problem)
		}
		shown = report
	}
	defer func() { show(broker.Report{}) }()
	for pause := shortestPause; ; {
		behind, err := step()
		switch {
		case ctx.Err() != nil, errors.Is(err, engine.ErrStopped):
			return
		case err == nil:
			pause = shortestPause
			show(broker.Report{Behind: behind})
			continue
		}
		show(broker.Report{Problem: r.explainSilence(err).Error(), Behind: shown.Behind})
		background.Pause(ctx, pause)
		pause = min(2*pause, longestPause)
	}
}
