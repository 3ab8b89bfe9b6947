package engine_test

import (
	"context"
	"slices"
	"testing"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// notedJournal stores nothing, and notes each append among other steps.
type notedJournal struct{ steps []string }

func (j *notedJournal) Cursor() persistence.Cursor { return persistence.Cursor{} }

func (j *notedJournal) AppendBatch(context.Context, *persistence.Batch) error {
	j.note("append")
	return nil
}

func (j *notedJournal) note(step string) { j.steps = append(j.steps, step) }

func TestAReplyWaitsForItsRecordAndNotForTheIndex(t *testing.T) {
	core := broker.New(broker.Config{Name: "main", Limits: limits, Logger: quiet})
	core.Lead(1)
	journal := &notedJournal{}
	running := engine.Start(engine.Config{
		Broker: core, Journal: journal, RecordBytes: persistence.MaxMessageBytes, Clock: stoppedClock{},
		Prepare:  func(*broker.Outgoing) func() { return func() { journal.note("reply") } },
		OnStored: func(*index.Notes, int, persistence.Cursor) { journal.note("index") },
	})
	defer func() { check(running.Stop()) }()
	apply, _ := broker.DecodeAdmin(messages.VerbApply, []byte(`{"services":{"a":{}}}`))
	check(running.Do(t.Context(), func(b *broker.Broker) { b.HandleAdmin(&broker.Caller{ReplyTo: "inbox"}, apply) }))
	if want := []string{"append", "reply", "index"}; !slices.Equal(journal.steps, want) {
		t.Errorf("the steps are %v, want %v", journal.steps, want)
	}
}
