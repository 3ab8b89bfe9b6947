package replay_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

var seeds = flag.Uint64("seeds", 3, "how many random runs to make")

// run is a random history, and what the live broker had at each position.
type run struct {
	*rig
	random       *rand.Rand
	fingerprints map[uint64]string
	snapshots    []*persistence.Snapshot
	oldest       uint64
	manner
}

// manner is what a run has beside the usual.
type manner struct {
	// setsBack has the clock set back now and then.
	setsBack bool
	// bulky has large and shared bodies, so that snapshots have many parts, and many moves. It takes no fingerprints.
	bulky bool
}

func pick[T any](r *run, choices ...T) T { return choices[r.random.IntN(len(choices))] }

func (r *run) op(handle string) string {
	service := pick(r, "shop", "orders", "billing", "nobody")
	group := pick(r, "a", "b", "c")
	key := pick(r, "k", "l", "m")
	n := r.random.IntN(4)
	return pick(r,
		fmt.Sprintf(`{"op":"begin","to":%q,"to_group":%q,"lifetime":"9m"},{"op":"send","handle":"~op0","body":%d}`,
			service, group, n),
		fmt.Sprintf(`{"op":"post","to":%q,"to_group":%q,"delay":"%dm","headers":{"h":"%d"}}`, service, group, n/3, n),
		fmt.Sprintf(`{"op":"send","handle":%q,"body_text":"x"}`, handle),
		fmt.Sprintf(`{"op":"end","handle":%q}`, handle),
		fmt.Sprintf(`{"op":"move","handle":%q,"group":%q}`, handle, group),
		fmt.Sprintf(`{"op":"timer","name":"t","group":%q,"after":"%dm"}`, group, n),
		fmt.Sprintf(`{"op":"set_state","group":%q,"value":%d}`, group, n),
		fmt.Sprintf(`{"op":"state","command":"Increment","key":%q,"ttl":"2m","global":%t}`, key, n == 0),
		fmt.Sprintf(`{"op":"set_state","group":%q,"value":{"n":%d},"ttl":"%dm"}`, group, n, n+1),
		fmt.Sprintf(`{"op":"send","handle":%q,"best_effort":true}`, handle),
		fmt.Sprintf(`{"op":"post","to":"news","to_group":%q,"at":"2030-01-01T00:%d0:00Z"}`, group, n),
		fmt.Sprintf(`{"op":"state","command":"TryRemove","key":%q,"throw":false}`, key),
	)
}

func (r *run) act() {
	service := pick(r, "shop", "orders", "billing")
	switch roll := r.random.IntN(100); {
	case r.bulky && roll%5 == 0:
		r.actInBulk(service)
	case roll < 30:
		_ = r.try(service, "", "%s", r.op("none")) // A refusal is as good as any other outcome.
	case roll < 70:
		if tx, handle := r.receive(service); tx != "" && r.try(service, tx, "%s", r.op(handle)) != nil {
			r.commit(service, tx, "")
		}
	case roll < 78:
		r.fail(service, "no luck")
	case roll < 84:
		verb := pick(r, messages.VerbResume, messages.VerbSkip, messages.VerbDeadRedrive)
		r.operate(verb, fmt.Sprintf(`{"service":%q,"all":true}`, service))
	case roll == 99:
		r.operate(messages.VerbRemove, fmt.Sprintf(`{"service":%q,"prefix":%q}`, service, pick(r, "a", "b", "c")))
	case roll == 98:
		verb := pick(r, messages.VerbSchedulePause, messages.VerbScheduleResume, messages.VerbScheduleFire)
		r.operate(verb, `{"name":"often"}`)
	case roll == 97 && r.bulky:
		r.pass(time.Duration(messages.Linger))
	case roll < 87 && r.setsBack:
		r.SetTime(r.Now().Add(-time.Duration(r.random.IntN(300)) * time.Second))
		r.step()
	default:
		r.pass(time.Duration(r.random.IntN(50)) * time.Second)
	}
	switch r.random.IntN(8) {
	case 0:
		r.flush()
	case 1:
		r.flush()
		r.tail.Seal()
	}
}

func forRandomRuns(t *testing.T, examine func(*testing.T, *run)) { forRuns(t, manner{}, examine) }

func forRuns(t *testing.T, manner manner, examine func(*testing.T, *run)) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withRig(t, t.TempDir(), func(rig *rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				r := &run{rig: rig, random: random, fingerprints: map[uint64]string{}, manner: manner}
				r.stepped = func() {
					if r.fingerprints[r.Position()] == "" && !r.bulky {
						r.fingerprints[r.Position()] = must(r.Freeze().Fingerprint())
					}
				}
				r.stepped()
				r.operate(messages.VerbApply, `{
					"services":{"shop":{"indexes":{"n":"/n"},"limits":[{"concurrent":9,"per_header":"h"}]}},
					"topics":{"news":{"to":["shop","orders"]}},
					"schedules":{"often":{"cron":"*/3 0 1 1 *","to":"news","group":"c"}}}`)
				for i := range 5 {
					for range 40 + r.random.IntN(40) {
						r.act()
					}
					if i == 2 {
						r.tail.Stretches = nil // This snapshot's index has to be made anew.
					}
					if i < 4 {
						snapshot, _ := r.snapshot()
						r.snapshots = append(r.snapshots, snapshot)
					}
				}
				r.oldest = 1
				if seed%3 != 0 {
					base := r.snapshots[seed%3-1]
					r.trim(base)
					r.oldest = uint64(base.Cursor.Position)
				}
				examine(t, r)
			})
		})
	}
}

func TestStateAtEveryPositionIsWhatTheLiveBrokerHad(t *testing.T) {
	forRandomRuns(t, func(t *testing.T, r *run) {
		var positions []uint64
		for position := r.oldest; position <= r.Position(); position++ {
			positions = append(positions, position)
		}
		shuffled := slices.Clone(positions)
		r.random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		history := r.history()
		var readers sync.WaitGroup
		for _, order := range [][]uint64{positions, shuffled} {
			readers.Go(func() {
				for _, position := range order {
					got := must(must(history.At(t.Context(), replay.AtPosition(position))).Fingerprint(t.Context()))
					// A sweep that fires a tick may make several entries, and the live broker is seen after the last.
					if want, seen := r.fingerprints[position]; seen && got != want {
						t.Errorf("replay has %s; the live broker had %q", got, want)
					}
				}
			})
		}
		readers.Wait()

		if _, err := history.At(t.Context(), replay.AtPosition(r.Position()+1)); !errors.Is(err, messages.NotFound) {
			t.Errorf("a position to come gave %v", err)
		}
		if r.oldest > 1 {
			for _, at := range []replay.At{replay.AtPosition(r.oldest - 1), replay.AtTime(dawn)} {
				_, err := history.At(t.Context(), at)
				want := fmt.Sprintf("the oldest position kept is %d,", r.oldest)
				if !errors.Is(err, persistence.ErrTrimmed) || !strings.Contains(err.Error(), want) {
					t.Errorf("%s, which is trimmed, gave %v", at, err)
				}
			}
		}
	})
}

func positionsOf(entries []replay.RawEntry) (positions []uint64) {
	for _, entry := range entries {
		positions = append(positions, entry.Position)
	}
	return positions
}

func TestTheIndexFindsWhatAFullReadingFinds(t *testing.T) {
	forRandomRuns(t, func(t *testing.T, r *run) {
		history := r.history()
		everything := all(history.Scan(t.Context(), replay.Query{}))
		last := everything[len(everything)-1].Position
		if last != r.Position() || last-everything[0].Position+1 != uint64(len(everything)) {
			t.Fatalf("a full reading gave %v", positionsOf(everything))
		}
		expect := func(query replay.Query, meets func(replay.RawEntry) bool) {
			fails := func(entry replay.RawEntry) bool { return !meets(entry) }
			want := positionsOf(slices.DeleteFunc(slices.Clone(everything), fails))
			for range 2 {
				if diff := cmp.Diff(want, positionsOf(all(history.Scan(t.Context(), query)))); diff != "" {
					t.Errorf("%+v:\n%s", query, diff)
				}
				slices.Reverse(want)
				query.Backward = true
			}
		}
		expectEvent := func(filter replay.Filter, meets func(*events.Event) bool) {
			expect(replay.Query{Filter: filter}, func(entry replay.RawEntry) bool {
				return slices.ContainsFunc(entry.Events, meets)
			})
		}
		for dialog := range everything[len(everything)-1].LastDialog {
			carriers := []uint64{dialog + 1}
			for _, entry := range everything {
				for _, event := range entry.Events {
					if event.GetMessageQueued().GetMessage().GetFirstDialog() == dialog+1 {
						carriers = append(carriers, event.Dialog())
					}
				}
			}
			expectEvent(replay.Filter{Dialog: events.DialogName(dialog + 1)}, func(event *events.Event) bool {
				return slices.Contains(carriers, event.Dialog())
			})
		}
		expectEvent(replay.Filter{Headers: messages.Headers{"h": "1"}}, func(event *events.Event) bool {
			return event.Message().GetHeaders()["h"] == "1"
		})
		expectEvent(replay.Filter{Service: "shop", Group: "a"}, func(event *events.Event) bool {
			death := event.GetDeadLettered().GetDeath()
			return event.Name == "shop" && event.Group == "a" || death.GetService() == "shop" && death.GetGroup() == "a"
		})
		expect(replay.Query{Filter: replay.Filter{Client: "orders-1"}}, func(entry replay.RawEntry) bool {
			return entry.Cause.GetName() == "orders"
		})
		for range 10 {
			from, to := pick(r, everything[1:]...), pick(r, everything...)
			expect(replay.Query{Since: replay.AtPosition(from.Position), Until: replay.AtPosition(to.Position)},
				func(entry replay.RawEntry) bool {
					return from.Position <= entry.Position && entry.Position <= to.Position
				})
			since := replay.AtTime(events.Time(from.Time))
			until := replay.AtTime(events.Time(to.Time))
			expect(replay.Query{Since: since, Until: until},
				func(entry replay.RawEntry) bool { return from.Time <= entry.Time && entry.Time <= to.Time })
		}
	})
}

func TestATraceHasAllOfItsOwnDialog(t *testing.T) {
	forRandomRuns(t, func(t *testing.T, r *run) {
		history := r.history()
		told := map[string][]string{}
		for _, entry := range all(history.Log(t.Context(), replay.Query{})) {
			for _, fact := range entry.Facts {
				if fact.Dialog != "" && fact.Kind != replay.Opened {
					told[fact.Dialog] = append(told[fact.Dialog], fact.Text)
				}
			}
		}
		for dialog, want := range told {
			var got []string
			for _, step := range must(history.Trace(t.Context(), replay.TraceQuery{Dialog: dialog})).Steps {
				if step.Fact.Dialog == dialog && step.Fact.Kind != replay.Opened {
					got = append(got, step.Fact.Text)
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s:\n%s", dialog, diff)
			}
		}
	})
}

func TestATimeFindsTheLastPassingOfAClockThatWasSetBack(t *testing.T) {
	forRuns(t, manner{setsBack: true}, func(t *testing.T, r *run) {
		history := r.history()
		entries := all(history.Scan(t.Context(), replay.Query{}))
		for _, probe := range entries[1:] {
			want := entries[len(entries)-1].Position
			for i, entry := range entries[:len(entries)-1] {
				if entry.Time <= probe.Time && probe.Time < entries[i+1].ClockBefore() {
					want = entry.Position
				}
			}
			if want == entries[len(entries)-1].Position && probe.Time < entries[0].Time {
				continue
			}
			moment := must(history.At(t.Context(), replay.AtTime(time.Unix(0, probe.Time))))
			if moment.Position != want {
				t.Errorf("the time of position %d gives %d; want %d", probe.Position, moment.Position, want)
			}
			if got := must(moment.Fingerprint(t.Context())); got != r.fingerprints[want] {
				t.Errorf("the rebuilt state is %s; the live one was %s", got, r.fingerprints[want])
			}
		}
	})
}
