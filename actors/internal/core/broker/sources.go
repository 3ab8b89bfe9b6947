package broker

import (
	"cmp"
	"maps"
	"slices"

	"github.com/parley/parley/actors/internal/core/catalog"
	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/actors/internal/core/jsonsize"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// Sourced is one step along a source's stream.
type Sourced struct {
	// Cursor is the place after the step.
	Cursor *events.SourceAdvanced
	// Message is nil if the step only moves the cursor.
	Message *Inbound
	// Missed tells of messages that the step passes over because they are gone.
	Missed string
}

// Report is what a source or sink says of itself, for status.
type Report struct {
	Problem string
	Behind  uint64
}

type relayName struct {
	kind messages.ObjectKind
	name string
}

// Report records how a source or sink is doing. The zero report forgets it.
func (b *Broker) Report(kind messages.ObjectKind, name string, report Report) {
	report.Problem = messages.Clip(report.Problem, messages.MaxNameBytes)
	b.reports[relayName{kind, name}] = report
	if report == (Report{}) {
		delete(b.reports, relayName{kind, name})
	}
}

// Cursor returns how far a source has come, or nil. It outlives a drop, so that declaring the
// source again takes nothing twice.
func (b *Broker) Cursor(source string) (cursor *events.SourceAdvanced) {
	b.mustRun(func() { cursor = b.cursor(source) })
	return cursor
}

// Ingest takes steps along a source. Each message commits together with its cursor. After a
// refusal, the cursor tells where to go on.
func (b *Broker) Ingest(source *messages.Source, steps []Sourced) (refusal *messages.Error) {
	failure := b.run(func() {
		for i := 0; i < len(steps) && refusal == nil; i++ {
			refusal = b.ingest(source, &steps[i])
		}
	})
	b.mustRun(b.wake)
	if failure != nil {
		return b.internal(failure)
	}
	return refusal
}

func (b *Broker) ingest(source *messages.Source, step *Sourced) *messages.Error {
	advance := func() { b.emit(&events.Event{Fact: &events.Event_SourceAdvanced{SourceAdvanced: step.Cursor}}) }
	in := step.Message
	var refusal *messages.Error
	if in != nil {
		// One pull may bring more than a small disk has left.
		b.JudgeDisk()
		if shortage := cmp.Or(b.checkDisk(Tight), b.checkPostDepth(source.To)); shortage != nil {
			return shortage
		}
		refusal = in.Refusal
		if refusal == nil {
			advanceAndPost := func(c *commit, op *messages.Op, result *messages.Result) *messages.Error {
				advance()
				return c.post(op, result)
			}
			_, _, refusal = b.accept(in, messages.VerbSource, advanceAndPost)
		}
	}
	if b.cursor(step.Cursor.Source) == step.Cursor {
		return nil
	}
	cause := &events.Cause{Name: messages.FromSource, Client: step.Cursor.Source, Verb: string(messages.VerbSource)}
	b.mustMakeEntry(cause, func() {
		advance()
		if refusal != nil {
			b.buryInbound(in, refusal)
		}
		if step.Missed != "" {
			death := &events.Death{
				Service: source.To,
				From:    messages.FromSource,
				Cause:   string(messages.DeadMissed),
				Reason:  step.Missed,
				At:      b.now,
			}
			empty := &events.Message{Id: b.change.NextMessage(), SentAt: b.now}
			b.dead.Bury(death, &content.Loaded{Message: empty}, nil)
		}
	}, nil)
	return nil
}

func (b *Broker) sourceStatuses(pager *pager) (statuses []messages.SourceStatus) {
	sources := catalog.SourcesOf(b.catalog.Declared().Sources, b.config.Name)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		report := b.reports[relayName{messages.KindSource, name}]
		status := messages.SourceStatus{
			Name: name, Stream: sources[name].Stream, Behind: report.Behind, Problem: report.Problem,
		}
		if cursor := b.cursor(name); cursor.GetStream() == status.Stream {
			status.Sequence = cursor.Sequence
		}
		pager.spend(jsonsize.Measure(&status))
		statuses = append(statuses, status)
	}
	return statuses
}
