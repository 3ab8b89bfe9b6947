package broker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parley/parley/actors/internal/core/group"
	"github.com/parley/parley/actors/internal/core/scope"
	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/messages/events"
)

// ErrUnknownEvent means that a newer Parley wrote the journal.
var ErrUnknownEvent = errors.New("it holds an event that this build does not know; use a newer Parley")

// Replay applies stored entries, at the next positions. After an error the broker is unusable.
func (b *Broker) Replay(entries []*events.Entry) error {
	return b.replayAll(entries, func() uint64 { return b.Position() + 1 })
}

// Thaw is like [Broker.Replay] for the entries of an [Image], which all have its position.
func (b *Broker) Thaw(position uint64, entries []*events.Entry) error {
	return b.replayAll(entries, func() uint64 { return position })
}

func (b *Broker) replayAll(entries []*events.Entry, next func() uint64) error {
	var unknown error
	failure := b.run(func() {
		b.settling = true
		for some := range slices.Chunk(entries, b.tables.Lookahead()) {
			b.tables.Preload(func() { b.wantEvents(some) })
			for _, entry := range some {
				unknown = b.replay(entry, next())
				if unknown != nil {
					return
				}
			}
		}
		// A standby keeps pace, so that it has little left to do when it takes over.
		b.backfill()
		b.scheduler.Settle(0, 0)
		b.settling = false
	})
	if err := errors.Join(failure, unknown); err != nil {
		return fmt.Errorf("apply the entry at position %d: %w", next(), err)
	}
	return nil
}

func (b *Broker) replay(entry *events.Entry, position uint64) error {
	b.change.Start(entry, position)
	b.now = max(b.now, entry.Time)
	var toGroup group.Apply
	var toScope scope.Apply
	for _, event := range entry.Events {
		switch {
		case event.Fact == nil:
			return ErrUnknownEvent
		case event.Group != "":
			toGroup.Event = event
			b.askGroup(group.Name{Owner: b.catalog.Intern(event.Name), Name: event.Group}, &toGroup)
		case event.GetKeySet() != nil || event.GetKeyExtended() != nil || event.GetKeyRemoved() != nil:
			toScope.Event = event
			b.scopes.Ask(event.Name, &toScope)
		default:
			b.apply(event)
		}
	}
	b.dead.DiscardPending()
	b.dead.Forget()
	b.holdings.Keep()
	b.advancePast(entry, entry.SizeVT())
	b.tables.Tidy()
	return nil
}

// advancePast moves the broker past an entry of this size, which has been applied.
func (b *Broker) advancePast(entry *events.Entry, bytes int) {
	reached := b.progress.Edit()
	reached.position = b.change.Position
	reached.time = entry.Time
	reached.dialog = entry.LastDialog
	reached.message = entry.LastMessage
	// Rows point to parts of its events, which are larger in memory than on disk.
	b.tables.Grow(bytes + bytes/2)
}

// emit records a fact about the broker itself.
func (b *Broker) emit(event *events.Event) {
	b.change.Add(event)
	b.apply(event)
}

func (b *Broker) apply(event *events.Event) {
	switch fact := event.Fact.(type) {
	case *events.Event_RequestRemembered, *events.Event_RequestsForgotten:
		b.receipts.Apply(event)
	case *events.Event_DeadLettered, *events.Event_DeadLetterRemoved,
		*events.Event_UnreadSetAside, *events.Event_UnreadCleared:
		b.dead.Apply(event)
	case *events.Event_PublishQueued, *events.Event_PublishesRemoved:
		b.outboxes.Apply(event)
	case *events.Event_LinkSet, *events.Event_RouteQueued, *events.Event_RouteRemoved, *events.Event_RouteAdvanced:
		b.routes.Apply(event)
	case *events.Event_BodyShared:
		b.holdings.ApplyShared(fact.BodyShared)
	case *events.Event_CatalogChanged:
		before := b.catalog
		b.compile(fact.CatalogChanged.Json)
		*b.declared.Edit() = declared{b.catalog.Encode(), b.catalog}
		b.followCatalog(before)
	case *events.Event_ScheduleSet:
		b.ticks.Set(fact.ScheduleSet)
	case *events.Event_ScheduleRemoved:
		b.ticks.Remove(fact.ScheduleRemoved)
	case *events.Event_ContractDefined:
		defined := fact.ContractDefined
		*b.contracts.Edit(table.ID(defined.Revision)) = defined
		*b.revisions.Edit(table.Text(defined.Contract)) = defined.Revision
	case *events.Event_QueuePaused:
		*b.paused.Edit(table.Text(event.Name)) = fact.QueuePaused
	case *events.Event_QueueResumed:
		b.paused.Delete(table.Text(event.Name))
	case *events.Event_SourceAdvanced:
		*b.cursors.Edit(table.Text(fact.SourceAdvanced.Source)) = fact.SourceAdvanced
	case *events.Event_Restored:
		b.applyRestored(fact.Restored)
	case *events.Event_ClockSetBack:
		b.now = b.change.Time
		b.clock.SetBack(fact.ClockSetBack.By)
	default:
		panic(fmt.Sprintf("the broker has no event %T", fact))
	}
}

func (b *Broker) compile(json []byte) {
	compiled, err := b.catalog.Load(json)
	if err != nil {
		panic(err)
	}
	b.catalog = compiled
}

// applyRestored runs only in a replay, which is never undone. So it may set the version offset, which is in no row.
func (b *Broker) applyRestored(restored *events.Restored) {
	if restored.VersionOffset != 0 {
		row := b.progress.Edit()
		row.restores = append(slices.Clip(row.restores), restored)
		b.change.VersionOffset = restored.VersionOffset
	}
}
