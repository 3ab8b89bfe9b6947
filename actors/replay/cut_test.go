package replay_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

func TestACutEntryKeepsWhatTheFilterPicks(t *testing.T) {
	story(t, func(r *rig) {
		var ops []string
		for i := range 30 {
			ops = append(ops, fmt.Sprintf(`{"op":"post","to":"orders","to_group":"g%[1]d","headers":{"n":"%[1]d"}}`, i))
		}
		ops = append(ops, `{"op":"state","command":"Increment","key":"last","ttl":"1h"}`)
		r.commit("shop", "", strings.Join(ops, ","))
		var got []string
		for _, filter := range []replay.Filter{
			{Headers: messages.Headers{"n": "24"}}, {Group: "g28"}, {Dialog: "d30"}, {Key: "last", Group: "g29"},
		} {
			entry := all(r.history().Log(t.Context(), replay.Query{Filter: filter, MaxFacts: 5}))[0]
			var places []string
			for _, fact := range entry.Facts {
				places = append(places, fact.Group+fact.Key)
			}
			got = append(got, fmt.Sprint(places, entry.LeftOut))
		}
		expectLines(t, got, "[g24] 60\n[g28 g28] 59\n[g29 g29] 59\n[g29 g29 last] 58")
	})
}

func TestThePagesOfATraceMeet(t *testing.T) {
	story(t, func(r *rig) {
		order(r)
		trace := func(query replay.TraceQuery) *replay.Trace {
			query.Dialog = "d1"
			return must(r.history().Trace(t.Context(), query))
		}
		whole := trace(replay.TraceQuery{})
		first := trace(replay.TraceQuery{MaxSteps: 3, LookAhead: 100})
		rest := trace(replay.TraceQuery{SkipSteps: 3})
		expectLines(t, append(steps(first), steps(rest)...), strings.Join(steps(whole), "\n"))
		if first.Later != len(rest.Steps) || first.Abandoned || fmt.Sprint(first.Open) != fmt.Sprint(whole.Open) {
			t.Errorf("the first page is %+v", first)
		}
		if short := trace(replay.TraceQuery{MaxSteps: 3, LookAhead: 2}); short.Later != 2 || !short.Abandoned {
			t.Errorf("looking two steps ahead gave %+v", short)
		}
	})
}

func TestATrimmedTraceKnowsWhetherItIsOpen(t *testing.T) {
	story(t, func(r *rig) {
		r.commit("shop", "", `{"op":"begin","to":"orders"},{"op":"send"}`)
		base, _ := r.snapshot()
		r.turn("orders", `{"op":"end","handle":%[1]q}`)
		r.flush()
		r.trim(base)
		open := func() string {
			return fmt.Sprint(must(r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d1"})).Open)
		}
		halfEnded := open()
		r.turn("shop", `{"op":"end","handle":%[1]q}`)
		expectLines(t, []string{halfEnded, open()}, "[~d1]\n[]")

		base, _ = r.snapshot()
		r.commit("shop", "", `{"op":"post","to":"orders"}`)
		r.flush()
		r.trim(base)
		_, err := r.history().Trace(t.Context(), replay.TraceQuery{Dialog: "d1"})
		if !errors.Is(err, persistence.ErrTrimmed) {
			t.Errorf("an ended dialog of which nothing is kept gave %v", err)
		}
	})
}
