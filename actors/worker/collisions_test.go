package worker_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var (
	oneAttempt = messages.Catalog{Services: map[string]messages.Service{"s": {MaxAttempts: new(1)}}}
	quiet      = worker.WithLogger(slog.New(slog.DiscardHandler))
)

// drainsToPark drains until group g is parked, and returns how often it did.
func (r rig) drainsToPark(handler worker.Handler, between time.Duration) (drains int) {
	r.t.Helper()
	for ; r.Status("s").Parked == 0; drains++ {
		if drains > 20 {
			r.t.Fatalf("still at attempt %d", r.head("g").Attempt)
		}
		r.drain(handler, quiet)
		r.Advance(between)
	}
	return drains
}

func TestAVersionThatCannotComeCountsAttempts(t *testing.T) {
	r := newRig(t, messages.Catalog{Services: map[string]messages.Service{"s": {MaxAttempts: new(2)}}})
	r.post("g", "")
	stale := messages.StateCommand{Command: messages.TryGetValue, Key: "k", IfVersion: new(uint64(1))}
	r.want("2", r.drainsToPark(onNote(func(_ context.Context, t *turn, _ string) error {
		t.Add(messages.Op{Kind: messages.OpState, StateCommand: stale})
		return nil
	}), time.Second))
	r.want("true", strings.HasPrefix(r.head("g").LastFailure, `conflict: op 0: key "k"`))
}

func TestATurnThatSpoilsItsOwnReadCountsAttempts(t *testing.T) {
	r := newRig(t, oneAttempt)
	r.post("g", "")
	r.want("16", r.drainsToPark(onNote(func(ctx context.Context, t *turn, _ string) error {
		if _, _, err := total.TryGetValue(ctx, t); err != nil {
			return err
		}
		_, err := total.Increment(ctx, r.Client("s"), 1)
		return err
	}), time.Second))
	r.want("true", strings.HasPrefix(r.head("g").LastFailure, `conflict: op 0: key "total"`))
}

func TestAGroupThatStaysLockedCountsAnAttemptAfterMinutes(t *testing.T) {
	r := newRig(t, oneAttempt)
	lockOther := messages.Receive{Group: "other", Max: new(0), LockFor: messages.MaxLock}
	_, err := r.Client("s").Receive(t.Context(), lockOther)
	r.check(err)
	r.post("g", "")
	r.want("19", r.drainsToPark(onNote(func(_ context.Context, t *turn, _ string) error {
		t.SetState(1, client.Group("other"))
		return nil
	}), 17*time.Second))
	r.want("true", strings.HasPrefix(r.head("g").LastFailure, "group_locked"))
}
