// Package rig runs a broker on a manual clock, and lets a test talk to it in wire types.
package rig

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/messages"
)

const subjects = messages.Subjects(messages.DefaultBroker)

// T is what a rig needs of a test, be it testing's or rapid's.
type T interface {
	Helper()
	Fatal(...any)
	Cleanup(func())
}

// Rig is a broker that lasts as long as its test.
type Rig struct {
	Clock  *actors.ManualClock
	t      T
	dir    string
	cache  Cache
	broker *actors.Broker
	conn   *nats.Conn
}

// New starts an empty broker.
func New(t T, now time.Time) *Rig { return NewWithCache(t, now, Cache{}) }

// NewWithCache is [New] with a cache of the test's choice.
func NewWithCache(t T, now time.Time, cache Cache) *Rig {
	r := &Rig{t: t, cache: cache, Clock: actors.NewManualClock(now)}
	dir, err := os.MkdirTemp("", "parley-")
	r.Must(err)
	t.Cleanup(func() { r.Must(os.RemoveAll(dir)) })
	r.dir = dir
	r.Start()
	t.Cleanup(r.Stop)
	return r
}

// Must fails the test on an error.
func (r *Rig) Must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Start starts a stopped broker on what it had stored.
func (r *Rig) Start() {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	config := actors.Config{DataDir: r.dir, Listen: "127.0.0.1:0", Clock: r.Clock, Logger: logger}
	config.RowCacheBytes = r.cache.Bytes
	broker, err := actors.Start(context.Background(), config)
	r.Must(err)
	r.broker = broker
	r.conn, err = broker.Connect()
	r.Must(err)
}

// Stop stops the broker.
func (r *Rig) Stop() { r.Must(r.broker.Stop()) }

// Advance moves the clock, and waits for all that falls due.
func (r *Rig) Advance(by time.Duration) {
	r.Clock.Advance(by)
	r.Must(r.broker.Settle(context.Background()))
}

// Verify checks that the journal rebuilds the live state.
func (r *Rig) Verify() { r.Must(r.broker.Verify(context.Background())) }

// API sends a request under a name. A refusal is part of the reply.
func (r *Rig) API(verb messages.Verb, name string, request any) (reply messages.Reply) {
	r.request(subjects.API(verb, name), request, &reply)
	return reply
}

// Batch sends requests together, and fails the test if any is refused.
func (r *Rig) Batch(name string, requests ...messages.Request) []messages.Reply {
	r.t.Helper()
	var batch messages.BatchReply
	r.request(subjects.API(messages.VerbBatch, name), messages.Batch{Requests: requests}, &batch)
	for _, reply := range append(batch.Replies, messages.Reply{Error: batch.Error}) {
		if reply.Error != nil {
			r.t.Fatal(reply.Error)
		}
	}
	return batch.Replies
}

// Try sends an operator's request, and returns its reply or refusal.
func Try[Reply any](r *Rig, verb messages.Verb, request any) (reply Reply, _ *messages.Error) {
	var refusal messages.Refusal
	r.request(subjects.Admin(verb), request, &reply, &refusal)
	return reply, refusal.Error
}

// Admin is [Try] for a request that must not be refused.
func Admin[Reply any](r *Rig, verb messages.Verb, request any) Reply {
	r.t.Helper()
	reply, refusal := Try[Reply](r, verb, request)
	if refusal != nil {
		r.t.Fatal(refusal)
	}
	return reply
}

// Apply applies a catalog, given as JSON.
func (r *Rig) Apply(catalog string) {
	Admin[messages.CatalogChanges](r, messages.VerbApply, json.RawMessage(catalog))
}

// Status returns the broker's status.
func (r *Rig) Status() messages.Status {
	return Admin[messages.Status](r, messages.VerbStatus, messages.StatusQuery{})
}

func (r *Rig) request(subject string, request any, replies ...any) {
	data, err := json.Marshal(request)
	r.Must(err)
	answer, err := r.conn.Request(subject, data, time.Minute)
	r.Must(err)
	for _, reply := range replies {
		r.Must(json.Unmarshal(answer.Data, reply))
	}
}
