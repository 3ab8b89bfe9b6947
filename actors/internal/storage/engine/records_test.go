package engine

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/actors/internal/storage/rebuild"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

func keyEntry(random *rand.Rand, number uint64) *events.Entry {
	set := &events.KeySet{Key: strconv.Itoa(random.IntN(20)), Body: 1, Version: number, Secret: random.IntN(4) == 0}
	entry := &events.Entry{
		Time:   random.Int64(),
		Cause:  &events.Cause{Name: "a"},
		Events: []*events.Event{{Name: "a", Fact: &events.Event_KeySet{KeySet: set}}},
		Bodies: [][]byte{make([]byte, random.IntN(400))},
	}
	if number == 50 {
		setBack := &events.Event_ClockSetBack{ClockSetBack: &events.ClockSetBack{By: 1}}
		entry.Events = append(entry.Events, &events.Event{Fact: setBack})
	}
	return entry
}

func TestRecordsHoldTheirEntriesInOrderAndAreIndexedAsOnAStandby(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r := recorder{recordBytes: 1500}
	var want, got []*events.Entry
	var records []*record
	for number := range uint64(200) {
		entry := keyEntry(random, number)
		want = append(want, entry)
		r.add(entry, entry.SizeVT())
		if random.IntN(3) == 0 {
			records = r.take(records)
		}
	}
	for i, made := range r.take(records) {
		if made.entries.Room() > r.recordBytes {
			t.Fatalf("record %d takes %d bytes", i, made.entries.Room())
		}
		decoded, err := rebuild.Decode(persistence.Record{Entries: made.entries.Entries()})
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, decoded.Entries...)
		var leader, standby index.Tail
		leader.AddNoted(&made.notes, made.entries.Bytes(), persistence.Cursor{})
		standby.Add(decoded.Entries, decoded.Bytes, persistence.Cursor{})
		diff := cmp.Diff(standby.Stretches, leader.Stretches, protocmp.Transform())
		if diff != "" || leader.Weight != standby.Weight || leader.FirstTime != standby.FirstTime {
			t.Fatalf("record %d weighs %d, and %d on a standby:\n%s", i, leader.Weight, standby.Weight, diff)
		}
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Fatal(diff)
	}
}
