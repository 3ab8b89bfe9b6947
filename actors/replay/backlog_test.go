package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/events"
)

// postMany posts to the group "big" in one commit. fields are further ones of each post.
func (r *rig) postMany(from, to string, count int, fields string) {
	posts := make([]string, count)
	for i := range posts {
		posts[i] = fmt.Sprintf(`{"op":"post","to":%q,"to_group":"big",%s}`, to, fields)
	}
	r.commit(from, "", "%s", strings.Join(posts, ","))
}

// take receives messages of the group "big", and returns the token of the transaction or nothing.
func (r *rig) take(receive messages.Receive) string {
	if receive.Handle == "" {
		receive.Group = "big"
	}
	var reply messages.Reply
	if out := r.request("orders", messages.Request{Receive: &receive}); out.Refusal == nil {
		check(messages.Decode(must(out.Payload.Encode()), &reply))
	}
	if len(reply.Deliveries) == 0 {
		return ""
	}
	return reply.Deliveries[0].Tx
}

// actOnBacklog does one of the things that can happen to a group with many posts.
func (r *run) actOnBacklog() {
	count := 1 + r.random.IntN(150)
	handle := events.InitiatorOf(1 + r.random.Uint64N(r.lastDialog)).Peer().Handle()
	body := fmt.Sprintf(`"body_text":"%0*d"`, pick(r, 5, 700, 1500), r.Position())
	try := func(tx, ops string, args ...any) {
		if r.try("orders", tx, ops, args...) != nil && tx != "" {
			r.commit("orders", tx, "")
		}
	}
	switch r.random.IntN(16) {
	case 0, 1, 2:
		r.postMany("shop", "orders", count, body)
	case 3:
		// These have another priority.
		r.postMany(pick(r, "billing", "orders"), "orders", count, body)
	case 4:
		r.postMany("shop", "news", count, body)
	case 5:
		r.postMany("shop", "orders", count, `"delay":"1m"`)
	case 6, 7, 8:
		if tx := r.take(messages.Receive{Max: new(3 * count)}); tx != "" {
			try(tx, pick(r, ``, `{"op":"set_state","value":1}`, `{"op":"set_state","value":null}`))
		}
	case 9:
		if tx := r.take(messages.Receive{Handle: handle}); tx != "" {
			try(tx, pick(r, `%.0s`, `{"op":"end","handle":%q,"error":{"code":7,"message":"no"}}`), handle)
		}
	case 10:
		if tx := r.take(pick(r, messages.Receive{}, messages.Receive{Handle: handle})); tx != "" {
			r.request("orders", messages.Request{Rollback: &messages.Rollback{Tx: tx, Reason: "no luck"}})
		}
	case 11:
		r.operate(pick(r, messages.VerbSkip, messages.VerbResume, messages.VerbDeadRedrive),
			`{"service":"orders","group":"big"}`)
	case 12:
		try("", `{"op":"move","handle":%q,"group":"side"}`, handle)
		try("", `{"op":"move","handle":%q,"group":%q}`, handle, pick(r, "big", "side"))
	case 13:
		try("", `{"op":"end","handle":%q}`, handle)
	case 14:
		r.commit("shop", "", `{"op":"begin","to":"orders","to_group":"big"},{"op":"send","handle":"~op0"}`)
	default:
		r.SetTime(r.Now().Add(-time.Second))
		r.step()
		r.pass(time.Minute)
	}
	if r.random.IntN(2) == 0 {
		r.flush()
		r.tail.Seal()
	}
}

func TestTheFrontOfALargeGroupIsAsInTheWholeState(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withRig(t, t.TempDir(), func(rig *rig) {
				r := &run{rig: rig, random: rand.New(rand.NewPCG(seed, 0))}
				r.operate(messages.VerbApply, `{"topics":{"news":{"to":["shop","orders"]}},
					"priorities":[{"remote":"billing","level":8},{"remote":"orders","level":2}]}`)
				r.postMany("shop", "orders", replay.PostsBeforeBacklog, `"body":0`)
				var positions []uint64
				for step := range 120 {
					r.actOnBacklog()
					if step%6 == 0 {
						positions = append(positions, r.Position())
					}
					if step == 60 {
						r.snapshot()
					}
				}
				r.operate(messages.VerbRemove, `{"service":"orders","group":"big"}`)
				r.compareFronts(t, append(positions, r.Position()))
			})
		})
	}
}

func (r *run) compareFronts(t *testing.T, positions []uint64) {
	ctx := t.Context()
	whole := r.history()
	defer whole.Close()
	for _, position := range positions {
		at := replay.AtPosition(position)
		want := groupAnswers(ctx, replay.Whole(must(whole.At(ctx, at))), "orders", "big")
		front := r.history()
		got := groupAnswers(ctx, must(front.At(ctx, at)), "orders", "big")
		front.Close()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("at position %d (-whole +front):\n%s", position, diff)
		}
	}
}

func TestTheFrontOfALargeGroupNeedsNoRowForEachPost(t *testing.T) {
	story(t, func(r *rig) {
		const commits, postsEach, consumed = 40, 500, 3
		ctx := t.Context()
		for i := range commits {
			r.postMany("shop", "orders", postsEach, fmt.Sprintf(`"body_text":"%0300d"`, i))
			r.flush()
			if i == commits/2 {
				r.snapshot()
			}
		}
		for range consumed {
			r.commit("orders", r.take(messages.Receive{Max: new(postsEach)}), "")
		}
		r.flush()
		// This holds the front several times over, and far from all of the group.
		room := replay.Room{MemoryBytes: 384 << 20, Dir: t.TempDir()}
		var wrote atomic.Bool
		room.HasDisk = func() bool {
			wrote.Store(true)
			return true
		}
		history := replay.NewIn(room, r.journal.Reader, "main")
		defer history.Close()
		moment := must(history.At(ctx, replay.At{}))
		group := must(moment.Group(ctx, "orders", "big"))
		if want := (commits - consumed) * postsEach; group.Summary.Depth != want || group.Summary.Endpoints != want {
			t.Errorf("the group is %+v, want %d posts", group.Summary, want)
		}
		if wrote.Load() {
			t.Error("the front of the group went to disk")
		}
		// A later page cannot be had from the state that has just been used.
		later := messages.PeekQuery{Service: "orders", Group: "big", Page: messages.Page{After: "15000/big"}}
		must(moment.Peek(ctx, later))
		// Closing waits for what is being written.
		history.Close()
		if !wrote.Load() {
			t.Error("all of the group stayed in memory")
		}
	})
}
