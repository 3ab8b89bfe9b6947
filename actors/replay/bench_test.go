package replay_test

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/actors/store"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

var (
	benchEntries = flag.Uint64("entries", 1_000_000, "the least length of the benchmark's journal")
	benchData    = flag.String("data", "", "a data directory for the benchmark, which is filled if absent and kept")
)

const liveGroups = 100_000

// fillLong makes a history of orders, three entries each, over groups and keys that all stay alive.
// The dialog ~d1 stays open throughout. Snapshots come as a broker takes them, and the journal ends
// just before the next, when most has to be read.
func fillLong(r *rig) {
	const recordEntries = 256
	r.commit("shop", "", `{"op":"begin","to":"billing"},{"op":"send"}`)
	due := messages.SnapshotWeight
	for i := 0; i < liveGroups || r.Position() < *benchEntries || r.tail.Weight < due*95/100; i++ {
		r.Advance(r.Now().Add(time.Millisecond))
		r.commit("shop", "", `{"op":"begin","to":"orders","to_group":"customer-%d"},`+
			`{"op":"send","type":"order","body":{"sku":"a-%d","count":2}}`, i%liveGroups, i)
		r.turn("orders", `{"op":"set_state","value":{"last":%[2]d}},`+
			`{"op":"state","command":"Increment","key":"spent/%[3]d","ttl":"30d"},`+
			`{"op":"end","handle":%[1]q}`, i, i%liveGroups)
		r.turn("shop", `{"op":"end","handle":%[1]q}`)
		if len(r.work.Entries) >= recordEntries {
			r.flush()
		}
		if r.tail.Weight >= due {
			_, weight := r.snapshot()
			due = max(messages.SnapshotWeight, weight/2)
		}
	}
}

// BenchmarkLongHistory asks each question of a history that has cached nothing, as a command does.
func BenchmarkLongHistory(b *testing.B) {
	ctx := b.Context()
	path := cmp.Or(*benchData, filepath.Join(b.TempDir(), "data"))
	if _, err := os.Stat(path); err != nil {
		withRig(b, path, fillLong)
	}
	opened := must(store.Open(ctx, path))
	defer func() { check(opened.Close()) }()
	latest := must(replay.New(opened.Reader, "main").Span(ctx)).Latest.Position
	snapshots, _, err := opened.Snapshots(ctx)
	check(err)
	b.Logf("%d entries and %d snapshots", latest, len(snapshots))

	trace := func(dialog uint64) func(*replay.History) {
		return func(h *replay.History) { must(h.Trace(ctx, replay.TraceQuery{Dialog: events.DialogName(dialog)})) }
	}
	page := func(query replay.Query) func(*replay.History) {
		return func(h *replay.History) {
			count := 0
			for _, err := range h.Log(ctx, query) {
				check(err)
				if count == 19 {
					return
				}
				count++
			}
		}
	}
	for _, question := range []struct {
		name string
		ask  func(*replay.History)
	}{
		{"log", page(replay.Query{Backward: true})},
		{"log from the start", page(replay.Query{})},
		{"log of a group", page(replay.Query{Backward: true, Filter: replay.Filter{Group: "customer-7"}})},
		{"trace of the first order", trace(2)},
		{"trace of the last order", trace(latest / 3)},
		{"trace open throughout", trace(1)},
		{"state just before a snapshot", func(h *replay.History) {
			moment := must(h.At(ctx, replay.AtPosition(uint64(snapshots[len(snapshots)-1].Cursor.Position)-1)))
			status := must(moment.Status(ctx, messages.StatusQuery{}))
			if status.Groups < liveGroups || status.Keys < liveGroups {
				b.Fatalf("the state has only %+v", status.Totals)
			}
		}},
		{"state at the end", func(h *replay.History) { must(h.At(ctx, replay.At{})) }},
		{"key history", func(h *replay.History) { all(h.KeyHistory(ctx, "orders", "spent/7", replay.At{})) }},
	} {
		b.Run(question.name, func(b *testing.B) {
			for b.Loop() {
				question.ask(replay.New(opened.Reader, "main"))
			}
		})
	}
}
