package replay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/parley/parley/actors/internal/core/content"
	"github.com/parley/parley/messages/events"
)

// Diff is how the state differs between two points.
type Diff struct {
	From Point `json:"from"`
	To   Point `json:"to"`
	// Changes are ordered by service and group.
	Changes []Change `json:"changes"`
}

// Change is one thing that came, went or changed.
type Change struct {
	// Place is as [Fact.Place], and What names the thing there, such as: key order/1042.
	Place string `json:"place"`
	What  string `json:"what"`
	// Before is absent for what came, and After for what went.
	Before *Item `json:"before,omitzero"`
	After  *Item `json:"after,omitzero"`
}

// Item is a thing at one point.
type Item struct {
	// Text tells how it stood.
	Text string `json:"text"`
	// Fact is what would bring it about.
	Fact Fact `json:"fact"`
}

// Diff compares two moments. Of the filter, Client picks nothing. What came and went between them
// does not show. It needs the whole state at both, unless the filter names a service and a group.
func (h *History) Diff(ctx context.Context, from, to At, filter Filter) (*Diff, error) {
	m, err := filter.prepare(ctx, h)
	if err != nil {
		return nil, err
	}
	of := wholeState
	if filter.Service != "" && filter.Group != "" {
		of = placeSubject(filter.Service, filter.Group)
	}
	things := &inventory{room: h.room}
	defer things.close()
	var points [sides]Point
	for side, at := range []At{from, to} {
		moment, err := h.At(ctx, at)
		if err != nil {
			return nil, err
		}
		points[side] = moment.Point
		err = h.withState(ctx, of, moment.Point, func(s *state) error { return things.add(ctx, side, s, m) })
		if err != nil {
			return nil, err
		}
	}
	changed, err := things.changed(ctx)
	if err != nil {
		return nil, err
	}
	mask, err := h.Mask(ctx, min(points[0].Position, points[1].Position))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(changed, func(a, b *comparison) int { return a.compare(b.thing) })
	diff := &Diff{From: points[0], To: points[1], Changes: []Change{}}
	for _, next := range changed {
		change := Change{What: next.String(), Before: next.held[0].item(mask), After: next.held[1].item(mask)}
		change.Place = cmp.Or(change.Before, change.After).Fact.Place()
		diff.Changes = append(diff.Changes, change)
	}
	return diff, nil
}

// thing identifies a part of the state.
type thing struct {
	service, group, noun, name string
	number                     uint64
}

func (t thing) compare(other thing) int {
	return cmp.Or(
		cmp.Compare(t.service, other.service),
		cmp.Compare(t.group, other.group),
		cmp.Compare(t.noun, other.noun),
		cmp.Compare(t.name, other.name),
		cmp.Compare(t.number, other.number),
	)
}

func (t thing) String() string {
	switch {
	case t.name != "":
		return t.noun + " " + quoteName(t.name)
	case t.number == 0 && t.noun != "record":
		return t.noun
	case t.noun == "dialog" || t.noun == "timer of":
		return t.noun + " " + events.DialogName(events.EndpointID(t.number).Dialog())
	default:
		return fmt.Sprint(t.noun, " ", t.number)
	}
}

// identify returns what an event of an image is about. For mere bookkeeping, the noun is empty.
func identify(event *events.Event) (t thing) {
	t.service, t.group = event.Place()
	switch fact := event.Fact.(type) {
	case *events.Event_StateSet:
		t.noun = "state"
	case *events.Event_RecordAppended:
		// Those below 0 have gone with an earlier state.
		if fact.RecordAppended.Number >= 0 {
			t.noun = "record"
			t.number = uint64(fact.RecordAppended.Number)
		}
	case *events.Event_EndpointOpened:
		t.noun = "dialog"
		t.number = fact.EndpointOpened.Id
	case *events.Event_EndpointHalted:
		t.noun = "dialog"
		t.number = fact.EndpointHalted.Endpoint
	case *events.Event_TimerSet:
		t.noun = "timer"
		t.name = fact.TimerSet.Timer
		if t.name == "" {
			t.noun = "timer of"
			t.number = fact.TimerSet.Endpoint
		}
	case *events.Event_MessageQueued:
		t.noun = "message"
		t.number = event.Message().Id
	case *events.Event_DeadLettered, *events.Event_UnreadSetAside:
		// What is set aside to be discarded is as good as gone.
		if (&content.Message{Message: event.Message()}).LeavesLetter(event.Death()) || event.GetDeadLettered() != nil {
			t.noun = "dead letter"
			t.number = event.Message().Id
		}
	case *events.Event_PublishQueued:
		t.noun = "unpublished message"
		t.number = event.Message().Id
	case *events.Event_KeySet:
		t.noun = "key"
		t.name = fact.KeySet.Key
	case *events.Event_SourceAdvanced:
		t.noun = "source"
		t.name = fact.SourceAdvanced.Source
	case *events.Event_ScheduleSet:
		t.noun = "schedule"
		t.name = fact.ScheduleSet.Schedule
	case *events.Event_QueuePaused:
		t.noun = "pause"
	case *events.Event_CatalogChanged:
		t.noun = "catalog"
	}
	return t
}

// thingState is a thing as it stands in one state.
type thingState struct {
	entry  *events.Entry
	event  *events.Event
	halted *events.EndpointHalted
}

func (h *thingState) equal(other *thingState) bool {
	if h == nil || other == nil {
		return h == other
	}
	mine, theirs := h.event, other.event
	switch fact := mine.Fact.(type) {
	case *events.Event_StateSet:
		return fact.StateSet.ExpiresAt == theirs.GetStateSet().ExpiresAt &&
			bytes.Equal(h.entry.Body(fact.StateSet.Body), other.entry.Body(theirs.GetStateSet().Body))
	case *events.Event_RecordAppended:
		return fact.RecordAppended.At == theirs.GetRecordAppended().At &&
			bytes.Equal(h.entry.Body(fact.RecordAppended.Body), other.entry.Body(theirs.GetRecordAppended().Body))
	case *events.Event_KeySet:
		return fact.KeySet.Version == theirs.GetKeySet().Version
	case *events.Event_EndpointOpened:
		return h.halted.GetStatus() == other.halted.GetStatus() && h.halted.GetGoneAt() == other.halted.GetGoneAt()
	case *events.Event_TimerSet:
		return firesAt(fact.TimerSet) == firesAt(theirs.GetTimerSet())
	case *events.Event_MessageQueued:
		return proto.Equal(fact.MessageQueued.Failure, theirs.GetMessageQueued().Failure)
	case *events.Event_DeadLettered, *events.Event_UnreadSetAside, *events.Event_PublishQueued:
		return true
	default:
		return proto.Equal(mine, theirs)
	}
}

func (h *thingState) item(mask Mask) *Item {
	if h == nil {
		return nil
	}
	fact := describer{RawEntry: RawEntry{Entry: h.entry}, mask: mask}.fact(h.event)
	item := &Item{Text: fact.Text, Fact: fact}
	switch fact.Kind {
	case StateSet, KeySet:
		item.Text = fact.valueUntil()
	case ScheduleSet:
		item.Text = fact.nextTick()
	case CatalogChanged:
		item.Text = counted(len(fact.Value), "byte")
	case Opened:
		status := [...]string{"open with ", "ended by ", "failed, with "}[h.halted.GetStatus()]
		item.Text = status + quoteName(fact.Peer)
		if goneAt := h.halted.GetGoneAt(); goneAt != 0 {
			item.Text += ", until " + formatTime(events.Time(goneAt))
		}
	case TimerSet:
		item.Text = "due at " + fact.dueTime()
	case Queued, TimerFired:
		item.Text = fact.Content()
		if failure := h.event.GetMessageQueued().Failure; failure != nil {
			item.Fact.Attempts = int(failure.Attempts)
			item.Fact.Reason = failure.Reason
			item.Fact.Parked = failure.Parked
			item.Text += afterAttempts(", ", item.Fact.Attempts)
			if failure.Parked {
				item.Text += ", parked"
			}
			item.Text += because(failure.Reason)
		}
	case DeadLettered, PublishQueued:
		item.Text = fact.Content() + because(fact.Reason)
	default:
	}
	return item
}
