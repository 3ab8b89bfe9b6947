package engine_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

var (
	quiet  = slog.New(slog.DiscardHandler)
	limits = messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type stoppedClock struct{}

func (stoppedClock) Now() time.Time              { return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC) }
func (stoppedClock) At(time.Time, func()) func() { return func() {} }

// leader is an engine on a real journal whose appends a test can hold up.
type leader struct {
	*engine.Engine
	*persistence.Writer
	t       *testing.T
	journal *persistence.Journal
	builder rebuild.Builder
	state   *rebuild.State
	rows    *table.Memory
	gates   chan chan struct{}
	// held tells that an append waits at a gate.
	held chan struct{}
}

func lead(t *testing.T, cacheBytes int) *leader {
	dir := must(embedded.Lock(t.TempDir()))
	server := must(embedded.StartJournal(dir, quiet))
	t.Cleanup(func() {
		server.Stop()
		check(dir.Unlock())
	})
	l := &leader{t: t, rows: table.NewMemory(), gates: make(chan chan struct{}, 1), held: make(chan struct{})}
	streams := persistence.Config{JetStream: must(server.JetStream()), Broker: "main", MarkFile: dir.MarkFile()}
	l.journal = must(persistence.Open(t.Context(), streams))
	core := broker.Config{Name: "main", Limits: limits, Logger: quiet, CacheBytes: cacheBytes}
	l.builder = rebuild.Builder{Reader: l.journal.Reader, Core: core}
	own := l.builder
	own.NewStore = func() (table.Store, error) { return l.rows, nil }
	l.state = must(own.Empty())
	l.Writer = must(l.journal.Lead(t.Context(), persistence.Cursor{}, l.state.Apply))
	l.state.Tail.Add(nil, 0, l.Cursor())
	l.state.Broker.Lead(uint64(l.Epoch()))
	l.Engine = engine.Start(engine.Config{
		Broker: l.state.Broker, State: l.state, Journal: l, RecordBytes: l.journal.MaxRecordBytes(),
		Clock: stoppedClock{}, OnStored: l.state.Tail.AddNoted,
		Prepare: func(*broker.Outgoing) func() { return func() {} },
	})
	t.Cleanup(func() {
		_ = l.Stop() // A test may have fenced it.
		check(l.Close())
	})
	apply, _ := broker.DecodeAdmin(messages.VerbApply, []byte(`{"services":{"a":{}}}`))
	check(l.Do(t.Context(), func(b *broker.Broker) { b.HandleAdmin(&broker.Caller{}, apply) }))
	// A smaller state is not worth a store.
	check(l.Do(t.Context(), func(b *broker.Broker) { postBody(b, strings.Repeat("x", 300<<10)) }))
	check(l.state.Flush(t.Context()))
	return l
}

// holdAppend makes the next append wait until release is called.
func (l *leader) holdAppend() (release func()) {
	gate := make(chan struct{})
	l.gates <- gate
	return func() { close(gate) }
}

func (l *leader) AppendBatch(ctx context.Context, entries *persistence.Batch) error {
	select {
	case gate := <-l.gates:
		l.held <- struct{}{}
		<-gate
	default:
	}
	return l.Writer.AppendBatch(ctx, entries)
}

func post(b *broker.Broker) { postBody(b, "x") }

func postBody(b *broker.Broker, body string) {
	request := messages.Request{Commit: &messages.Commit{}}
	check(messages.Decode([]byte(`[{"op":"post","to":"a","body":"`+body+`"}]`), &request.Commit.Ops))
	item := broker.Item{Request: request, Refusal: request.Validate(limits)}
	b.Handle(&broker.Request{Caller: broker.Caller{Name: "a"}, Items: []broker.Item{item}})
}

// wantResumed starts from the leader's store as it is now, and compares that with a rebuild.
func (l *leader) wantResumed(wantMessages int) {
	l.t.Helper()
	resumed := must(l.builder.Load(l.t.Context(), l.rows.Copy()))
	status, _ := resumed.Broker.Status(messages.StatusQuery{})
	waiting := status.Messages
	got := must(resumed.Broker.Freeze().Fingerprint())
	want := must(must(l.builder.Load(l.t.Context(), nil)).Broker.Freeze().Fingerprint())
	if resumed.Resumed.Sequence == 0 || got != want || waiting != wantMessages {
		l.t.Fatalf("the store at %+v gave %s; want %s with %d messages", resumed.Resumed, got, want, wantMessages)
	}
}

func TestAFencedLeadersStoreHasNothingThatTheJournalLacks(t *testing.T) {
	l := lead(t, table.NoCache)
	check(l.Do(t.Context(), post))
	check(l.state.Flush(t.Context()))
	successor := must(l.journal.Lead(t.Context(), l.Cursor(), nil))
	defer func() { check(successor.Close()) }()
	if err := l.Do(t.Context(), post); !errors.Is(err, engine.ErrStopped) {
		t.Fatalf("a fenced post gave %v", err)
	}
	if err := l.Stop(); !errors.Is(err, persistence.ErrFenced) {
		t.Fatalf("the engine stopped with %v", err)
	}
	_ = l.state.Save() // As a node does when its term has ended.
	l.wantResumed(2)
}

func TestRowsTakenInTheMiddleOfARecordAreCompletedAtAStart(t *testing.T) {
	l := lead(t, 0)
	// While one append is held up, three posts fill the next record.
	release := l.holdAppend()
	l.Submit(engine.Task{Run: post})
	<-l.held
	l.Submit(engine.Task{Run: func(b *broker.Broker) {
		post(b)
		l.state.WantWriteBack()
	}})
	l.Submit(engine.Task{Run: post})
	l.Submit(engine.Task{Run: post})
	l.Submit(engine.Task{Run: func(*broker.Broker) { release() }})
	check(l.Stop())
	for l.state.Saved() < l.Cursor().Sequence {
		<-l.state.Bell()
	}
	if stored := must(broker.Open(l.builder.Core, l.rows.Copy())).Position(); stored+2 != uint64(l.Cursor().Position) {
		t.Fatalf("the rows are at position %d, and the journal at %+v", stored, l.Cursor())
	}
	l.wantResumed(5)
}
