package format

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/parley/parley/actors"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// contents has the fields that are set in stored entries, as Message.field, and their enums' values.
type contents map[string]bool

func (c contents) addEntries(entries [][]byte) error {
	for _, stored := range entries {
		var entry events.Entry
		check(entry.UnmarshalVT(stored))
		for _, event := range entry.Events {
			c.add(event.ProtoReflect())
		}
	}
	return nil
}

func (c contents) add(message protoreflect.Message) {
	for field, value := range message.Range {
		c[string(message.Descriptor().Name()+"."+field.Name())] = true
		switch {
		case field.IsList(), field.IsMap():
		case field.Message() != nil:
			c.add(value.Message())
		case field.Enum() != nil:
			c[string(field.Enum().Values().ByNumber(value.Enum()).Name())] = true
		}
	}
}

func contentsOf(t *testing.T, path string) (journal, snapshot contents) {
	t.Helper()
	journal = contents{}
	snapshot = contents{}
	s := must(store.Open(t.Context(), path))
	must(s.Read(t.Context(), persistence.Cursor{}, func(record persistence.Record) error {
		return journal.addEntries(record.Entries)
	}))
	snapshots, _, err := s.Snapshots(t.Context())
	check(err)
	check(s.ReadSnapshot(t.Context(), snapshots[len(snapshots)-1], persistence.State, snapshot.addEntries))
	check(s.Close())
	return journal, snapshot
}

func TestFormat4HasEachOfItsNewFields(t *testing.T) {
	inBoth := []string{
		"StateSet.expires_at", "TimerSet.not_before", "EndpointHalted.gone_at", "Message.best_effort",
		"ScheduleSet.next_at", "ScheduleSet.last_at", "ScheduleSet.paused",
	}
	journal, snapshot := contentsOf(t, filepath.Join("testdata", "4", backupFile))
	onlyInJournal := []string{"StateSet.expired", "ScheduleRemoved.schedule", "CLOSING_REMOVED", "CLOSING_OUTLIVED"}
	for _, name := range slices.Concat(inBoth, onlyInJournal) {
		if !journal[name] {
			t.Errorf("the journal has no %s", name)
		}
	}
	for _, name := range append(inBoth, "StateSet.active_at", "GroupActive.at") {
		if !snapshot[name] {
			t.Errorf("the snapshot has no %s", name)
		}
	}
}

func TestFormat5HasEachOfItsNewFields(t *testing.T) {
	inBoth := []string{
		"RecordAppended.body", "QueuePaused.group", "TimerSet.trace", "Endpoint.trace", "Endpoint.remote",
		"LinkSet.peer", "RouteQueued.item", "RouteAdvanced.through",
	}
	journal, snapshot := contentsOf(t, filepath.Join("testdata", "5", backupFile))
	for _, name := range append(inBoth, "RecordsDropped.with_state", "RecordsErased.at_most", "RouteRemoved.through") {
		if !journal[name] {
			t.Errorf("the journal has no %s", name)
		}
	}
	for _, name := range append(inBoth, "RecordAppended.at", "RecordsRestated.next") {
		if !snapshot[name] {
			t.Errorf("the snapshot has no %s", name)
		}
	}
}

// Formats 1 to 3 do not tell when a group last changed. That must not make it look idle.
func TestStoredGroupsAreIdleNoLongerThanTheirStory(t *testing.T) {
	for _, archive := range must(filepath.Glob(filepath.Join("testdata", "*", dataFile))) {
		s := start(t, unpack(t, archive), actors.NewManualClock(origin.Add(storyLength)))
		var idle messages.Affected
		check(messages.Decode(s.ask("admin.remove", `{"service":"orders","idle_for":"20m","dry_run":true}`), &idle))
		if idle.Count != 0 {
			t.Errorf("%s: %v count as idle", archive, idle.Sample)
		}
		check(s.Stop())
	}
}

// Each story leaves the dialog "open" with a lifetime of 30 days, and an order that nobody has read.
func TestStoredDialogsGoByThemselves(t *testing.T) {
	for _, archive := range must(filepath.Glob(filepath.Join("testdata", "*", dataFile))) {
		clock := actors.NewManualClock(origin.Add(30 * day))
		s := start(t, unpack(t, archive), clock)
		for _, want := range []struct{ sides, letters int }{{2, 0}, {0, 1}} {
			check(s.Settle(t.Context()))
			var dialogs messages.Dialogs
			check(messages.Decode(s.ask("admin.dialogs", `{"status":"error"}`), &dialogs))
			sides := slices.DeleteFunc(dialogs.Endpoints, func(side messages.PlacedEndpoint) bool {
				return side.Contract != "ordering"
			})
			var dead messages.DeadLetters
			check(messages.Decode(s.ask("admin.dead.list", `{"cause":"unread","type":"order"}`), &dead))
			if len(sides) != want.sides || len(dead.DeadLetters) != want.letters {
				t.Errorf("%s at %s: got %+v and %+v; want %+v", archive, clock.Now(), sides, dead.DeadLetters, want)
			}
			clock.Advance(time.Duration(messages.Linger))
		}
		check(s.Verify(t.Context()))
		check(s.Stop())
	}
}
