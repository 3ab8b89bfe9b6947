package replay_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
	"github.com/parley/parley/persistence"
)

// actInBulk does what makes one part of the state depend on another.
func (r *run) actInBulk(service string) {
	peer := pick(r, "shop", "orders", "billing")
	group := pick(r, "a", "b", "c")
	handle := fmt.Sprint("h", r.random.IntN(4))
	large := strings.Repeat("x", 300<<10+r.random.IntN(100))
	_ = r.try(service, "", "%s", pick(r,
		fmt.Sprintf(`{"op":"begin","to":%q,"to_group":"a","group":%q,"handle":%q},
			{"op":"begin","to":%[1]q,"to_group":"b"},
			{"op":"send","handles":["~op0","~op1"],"body_text":%[4]q}`, peer, group, handle, large),
		fmt.Sprintf(`{"op":"post","to":%q,"to_group":%q,"body_text":%q}`, peer, group, large),
		fmt.Sprintf(`{"op":"post","to":%q,"to_group":%q,"delay":"20m","body_text":%q}`, peer, group, large),
		fmt.Sprintf(`{"op":"move","handle":%q,"group":%q}`, handle, group),
		fmt.Sprintf(`{"op":"move","handle":%q,"group":%q}`, handle, group),
		fmt.Sprintf(`{"op":"state","command":"UpdateTTL","key":%q,"ttl":"5m"}`, pick(r, "k", "l", "m")),
		fmt.Sprintf(`{"op":"begin","to":%q,"group":%q,"to_group":"c"},`, service, group)+
			strings.Repeat(`{"op":"send"},`, pick(r, 2, messages.MaxUnreadAtOnce+2))+
			fmt.Sprintf(`{"op":"end","handle":"~t%d"}`, r.lastDialog+1),
	))
}

func spell(answer any, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(string(must(messages.EncodeSorted(answer))), strings.Repeat("x", 1<<10), "K")
}

func deadOf(service, group string) messages.DeadQuery {
	return messages.DeadQuery{DeadFilter: messages.DeadFilter{Service: service, Group: group}}
}

// groupAnswers asks a moment one question of each kind that needs only the front of a group.
func groupAnswers(ctx context.Context, m *replay.Moment, service, group string) map[string]string {
	return map[string]string{
		"show":    spell(m.Group(ctx, service, group)),
		"why":     spell(replay.Why(ctx, m, service, group)),
		"peek":    spell(m.Peek(ctx, messages.PeekQuery{Service: service, Group: group})),
		"dialogs": spell(m.Dialogs(ctx, messages.DialogsQuery{Service: service, Group: group})),
		"dead":    spell(m.DeadLetters(ctx, deadOf(service, group))),
	}
}

// answers asks a moment one question of each kind that needs only a part of the state.
func answers(ctx context.Context, m *replay.Moment, service, group, key, dialog string) map[string]string {
	given := groupAnswers(ctx, m, service, group)
	maps.Copy(given, map[string]string{
		"dialog":         spell(m.Dialogs(ctx, messages.DialogsQuery{Dialog: dialog})),
		"service's dead": spell(m.DeadLetters(ctx, deadOf(service, ""))),
		"groups":         spell(m.Groups(ctx, messages.GroupsQuery{Service: service})),
		"key":            spell(m.Key(ctx, service, key)),
		"global key":     spell(m.Key(ctx, "", key)),
		"global keys":    spell(m.Keys(ctx, messages.KeysQuery{Global: true})),
		"catalog":        spell(m.Catalog(ctx)),
	})
	return given
}

func TestAPartOfTheStateAnswersAsTheWholeDoes(t *testing.T) {
	forRuns(t, manner{setsBack: true, bulky: true}, func(t *testing.T, r *run) {
		if !slices.ContainsFunc(r.snapshots, (*persistence.Snapshot).HasSummaries) {
			t.Error("the snapshots are too small to have summaries")
		}
		ctx := t.Context()
		parts := r.history()
		whole := r.history()
		defer parts.Close()
		defer whole.Close()
		for position := r.oldest; position <= r.Position(); position += 1 + r.random.Uint64N(40) {
			at := replay.AtPosition(position)
			service := pick(r, "shop", "orders", "billing")
			group := pick(r, "a", "b", "c")
			key := pick(r, "k", "l", "m")
			dialog := events.DialogName(1 + r.random.Uint64N(r.lastDialog))
			want := answers(ctx, replay.Whole(must(whole.At(ctx, at))), service, group, key, dialog)
			got := answers(ctx, must(parts.At(ctx, at)), service, group, key, dialog)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s %s at position %d (-whole +part):\n%s", service, group, position, diff)
			}
		}
	})
}

// counting counts what is read of a journal.
type counting struct {
	persistence.Contents
	bytes atomic.Int64
}

func (c *counting) Part(ctx context.Context, snapshot string, part int) ([]byte, error) {
	data, err := c.Contents.Part(ctx, snapshot, part)
	c.bytes.Add(int64(len(data)))
	return data, err
}

func (c *counting) Load(ctx context.Context, sequence uint64) ([]byte, error) {
	data, err := c.Contents.Load(ctx, sequence)
	c.bytes.Add(int64(len(data)))
	return data, err
}

func (c *counting) Scan(ctx context.Context, span persistence.Span, each func(uint64, []byte) bool) error {
	return c.Contents.Scan(ctx, span, func(sequence uint64, record []byte) bool {
		c.bytes.Add(int64(len(record)))
		return each(sequence, record)
	})
}

func TestAQuestionReadsLittleButWhatItIsAbout(t *testing.T) {
	const segments, groupsEach, bodyBytes = 3, 16, 512 << 10
	story(t, func(r *rig) {
		noise := make([]byte, bodyBytes)
		for segment := range segments {
			for i := range groupsEach {
				_, _ = rand.Read(noise)
				r.pass(time.Second)
				r.commit("shop", "", `{"op":"post","to":"orders","to_group":"g%d-%d","body_base64":%q},
					{"op":"state","command":"Increment","key":"k%[1]d-%[2]d","ttl":"1h"}`,
					segment, i, base64.StdEncoding.EncodeToString(noise))
				r.flush()
			}
			r.snapshot()
		}
		r.turn("orders", "")
		r.flush()
		ctx := t.Context()
		at := replay.AtPosition(r.Position() - 3)
		for name, ask := range map[string]func(*replay.History){
			"show": func(h *replay.History) { must(must(h.At(ctx, at)).Group(ctx, "orders", "g1-3")) },
			"why":  func(h *replay.History) { must(replay.Why(ctx, must(h.At(ctx, at)), "orders", "g2-3")) },
			"key":  func(h *replay.History) { _ = *must(must(h.At(ctx, at)).Key(ctx, "shop", "k0-7")) },
			"export": func(h *replay.History) {
				_ = all(h.Export(ctx, replay.ExportQuery{Service: "orders", Group: "g0-0"}))[0]
			},
		} {
			read := &counting{Contents: r.journal.Contents}
			ask(replay.New(persistence.NewReader(read, "", quiet), "main"))
			if state := int64(segments * groupsEach * bodyBytes); read.bytes.Load() > state/4 {
				t.Errorf("%s read %d bytes, of a state of %d", name, read.bytes.Load(), state)
			}
		}
	})
}
