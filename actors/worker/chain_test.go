package worker_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// settled waits until each message of "s" is consumed or parked, and moves the clock past short releases.
func (r rig) settled() {
	r.t.Helper()
	r.until(func(status messages.ServiceStatus) bool {
		if status.Retrying > 0 {
			r.Advance(200 * time.Millisecond)
		}
		return status.Depth == status.Parked
	})
}

// wantEachOnce checks that the groups have the numbers from 1 on as their states.
func (r rig) wantEachOnce(groups []int) {
	r.t.Helper()
	var sums []int
	for _, group := range groups {
		sums = append(sums, r.state(strconv.Itoa(group)))
	}
	slices.Sort(sums)
	for i, sum := range sums {
		if sum != i+1 {
			r.t.Fatalf("the turns saw the sums %v", sums)
		}
	}
}

func upTo(count int) (numbers []int) {
	for i := range count {
		numbers = append(numbers, i)
	}
	return numbers
}

// countTentative counts the runs that read a write which was still on its way.
func countTentative(count *atomic.Int64, t *turn) {
	ops, _ := t.List()
	if slices.ContainsFunc(ops, func(op messages.Op) bool { return op.IfValue != nil }) {
		count.Add(1)
	}
}

func TestOnAHotKeyOnlyTheTurnsAtFaultFail(t *testing.T) {
	const groups = 300
	isAtFault := func(group int) bool { return group%10 < 2 }
	for _, workers := range []int{1, 3} {
		t.Run(strconv.Itoa(workers), func(t *testing.T) {
			r := newRig(t, oneAttempt)
			r.spread(groups, groups)
			var tentative atomic.Int64
			w := onNote(func(ctx context.Context, t *turn, _ string) (err error) {
				group, _ := strconv.Atoi(t.Group())
				by := 1
				if isAtFault(group) {
					by = 1000
				}
				t.State, err = total.Increment(ctx, t, by)
				countTentative(&tentative, t)
				switch group % 10 {
				case 0:
					t.Post("nobody", note.New("the broker refuses this"))
				case 1:
					return errors.New("the handler fails")
				}
				return err
			})
			for range workers {
				r.Serve("s", w, worker.MaxReaders(32), quiet)
			}
			r.settled()
			r.want("240 60 60 true", r.total(), r.Status("s").Parked, len(r.Failures()), tentative.Load() > 0)
			r.wantEachOnce(slices.DeleteFunc(upTo(groups), isAtFault))
		})
	}
}

// The commits of the first groups would use up the stock, but are refused.
func TestAFailureOnAWriteThatNeverCommitsDoesNotCount(t *testing.T) {
	const groups, stock = 200, 100
	r := newRig(t, oneAttempt)
	r.check(total.AddOrUpdate(t.Context(), r.Client("caller"), stock))
	r.spread(groups, groups)
	bounded := total
	bounded.Min = new(int64(0))
	r.Serve("s", onNote(func(ctx context.Context, t *turn, _ string) error {
		if group, _ := strconv.Atoi(t.Group()); group%2 == 0 {
			t.Post("nobody", note.New(""))
			_, err := total.TryUpdate(ctx, t, 0)
			return err
		}
		_, err := bounded.Increment(ctx, t, -1)
		return err
	}), worker.MaxReaders(32), quiet)
	r.settled()
	r.want("0 100", r.total(), r.Status("s").Parked)
}

func TestTurnsThatShareTwoHotKeysSeeThemAlike(t *testing.T) {
	const groups = 200
	r := newRig(t, oneAttempt)
	r.spread(groups, groups)
	twin := total.At("/twin")
	staged := total.At("/staged")
	flag := total.At("/flag")
	r.Serve("s", onNote(func(ctx context.Context, t *turn, _ string) error {
		sum, err := total.Increment(ctx, t, 1)
		twinSum, twinErr := twin.Increment(ctx, t, 1)
		// The flag is there after each odd turn.
		_, flagged, flagErr := flag.TryRemove(ctx, t)
		if !flagged {
			flag.Stage(&t.Ops, messages.AddOrUpdate, 1)
		}
		stagedSum := sum - 1
		if sum%7 == 0 {
			stagedSum, _, err = staged.TryGetValue(ctx, t)
		}
		staged.Stage(&t.Ops, messages.Increment, 1)
		if twinSum == sum && stagedSum == sum-1 && flagged == (sum%2 == 0) {
			t.State = sum
		}
		return errors.Join(err, twinErr, flagErr)
	}), worker.MaxReaders(32))
	r.settled()
	r.wantEachOnce(upTo(groups))
}

func TestAVersionOfAHotKeyIsAStoredOne(t *testing.T) {
	const groups = 200
	r := newRig(t, oneAttempt)
	r.spread(groups, groups)
	var positions, versions sync.Map // by sum
	stop := r.Serve("s", onNote(func(ctx context.Context, t *turn, _ string) error {
		before, found, err := total.TryGetValue(ctx, t)
		if err != nil {
			return err
		}
		var seen messages.StateResult
		if before%3 == 2 {
			getTTL := messages.StateCommand{Command: messages.GetTTL, Key: total.Name, Global: true}
			seen, err = t.SharedState(ctx, getTTL)
			if err == nil && found && string(seen.Value) != "3600" {
				return errors.New("the key has " + string(seen.Value) + " seconds left")
			}
		}
		t.Finally(func(reply messages.Reply, err error) {
			if err == nil {
				positions.Store(before+1, reply.Position)
				versions.Store(before, seen.Version)
			}
		})
		return errors.Join(err, total.AddOrUpdate(ctx, t, before+1))
	}), worker.MaxReaders(32))
	r.settled()
	stop()
	r.want("200", r.total())
	for sum := 2; sum < groups; sum += 3 {
		position, _ := positions.Load(sum)
		if version, _ := versions.Load(sum); version != position {
			t.Fatalf("the sum %d was written at %v, and read with version %v", sum, position, version)
		}
	}
}

func TestAWorkerThatNeverLetsUpLeavesAHotKeyToOthersToo(t *testing.T) {
	r := newRig(t, oneAttempt)
	r.Do("callee", func(ops *client.Ops) {
		for range 64 {
			ops.Begin("callee").Send(note.New(""))
		}
	})
	var tentative atomic.Int64
	chaining := make(chan struct{})
	signal := sync.OnceFunc(func() { close(chaining) })
	r.Serve("callee", onNote(func(ctx context.Context, t *turn, _ string) error {
		t.Reply(note.New(""))
		_, err := total.Increment(ctx, t, 1)
		countTentative(&tentative, t)
		if tentative.Load() > 200 {
			signal()
		}
		return err
	}), quiet)
	await(t, chaining)
	r.spread(30, 1)
	var runs atomic.Int64
	r.Serve("s", onNote(func(ctx context.Context, t *turn, _ string) error {
		runs.Add(1)
		t.State++
		_, err := total.Increment(ctx, t, 1)
		return err
	}), quiet)
	r.settled()
	r.want("30", r.state("0"))
	t.Logf("%d runs for 30 turns", runs.Load())
}

func TestAnIfValueOfTheHandlersOwnIsCheckedInTheTurn(t *testing.T) {
	r := newRig(t)
	r.check(total.AddOrUpdate(t.Context(), r.Client("caller"), 1))
	r.post("g", "")
	r.drain(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		swap := messages.StateCommand{
			Command: messages.AddOrUpdate, Key: total.Name, Global: true, TTL: messages.Duration(time.Hour),
			Value: messages.JSON("2"), IfValue: messages.JSON("0"),
		}
		if _, err := tx.SharedState(ctx, swap); !errors.Is(err, messages.Conflict) {
			t.Errorf("got %v; want a conflict", err)
		}
		swap.IfValue = messages.JSON("1")
		_, err := tx.SharedState(ctx, swap)
		return err
	}))
	r.want("2", r.total())
}
