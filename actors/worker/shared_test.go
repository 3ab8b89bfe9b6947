package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// The same random commands go to one key through turns, and to its twin directly.
func TestATurnAnswersAsTheBrokerDoes(t *testing.T) {
	r := newRig(t)
	commands := []messages.Command{
		messages.AddOrUpdate, messages.GetOrAdd, messages.TryAdd, messages.TryGetValue, messages.TryUpdate,
		messages.TryRemove, messages.GetTTL, messages.UpdateTTL, messages.Increment,
	}
	random := rand.New(rand.NewPCG(1, 2))
	direct := r.Client("caller")
	describe := func(result messages.StateResult, err error) string {
		expiry := messages.TimeOrZero(result.ExpiresAt).Unix()
		return fmt.Sprint(result.Success, result.Value, result.Reason, expiry, err)
	}
	r.spread(100, 1)
	r.want("100", r.drain(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		for range 5 {
			command := messages.StateCommand{Command: commands[random.IntN(len(commands))], Key: "k"}
			if command.Command.SetsTTL() {
				command.Value = messages.JSON(strconv.Itoa(random.IntN(9)))
				command.TTL = messages.Duration(time.Duration(1+random.IntN(8)) * time.Hour)
			}
			result, err := direct.State(ctx, command)
			if result.Success && random.IntN(3) == 0 {
				tx.Add(messages.Op{Kind: messages.OpState, StateCommand: command})
			} else if got, want := describe(tx.SharedState(ctx, command)), describe(result, err); got != want {
				t.Errorf("%+v gave %s; want %s", command, got, want)
			}
		}
		return nil
	})))
	r.want("0", r.Status("s").Depth)
}

func TestAChangedReadRunsTheTurnAgainUncounted(t *testing.T) {
	r := newRig(t)
	runs := 0
	r.post("g", "")
	r.drain(onNote(func(ctx context.Context, t *turn, _ string) (err error) {
		t.State, _, err = total.TryGetValue(ctx, t)
		runs++
		if runs < 3 && err == nil {
			err = total.AddOrUpdate(ctx, r.Client("caller"), runs)
		}
		t.State *= t.Message.Attempt
		return err
	}))
	r.want("3 2", runs, r.state("g"))
}

func TestATTLOutOfBoundsFailsTheCommit(t *testing.T) {
	r := newRig(t)
	r.post("g", "")
	r.drain(onNote(func(ctx context.Context, t *turn, _ string) error {
		return client.Key[int]{Name: "k", TTL: time.Second}.AddOrUpdate(ctx, t, 1)
	}))
	r.want("true", strings.Contains(r.head("g").LastFailure, "ttl 1s is outside"))
}

func TestAMissingTTLFailsATurnThatIgnoresIt(t *testing.T) {
	r := newRig(t)
	r.post("g", "")
	r.drain(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		_, _ = tx.SharedState(ctx, messages.StateCommand{Command: messages.Increment, Key: "k", Throw: new(false)})
		return nil
	}))
	r.want("state_failed: Increment needs a ttl, such as 1h", r.head("g").LastFailure)
	r.want("true", errors.Is(r.Failures()[0].Err, messages.StateFailed))
}

func TestAWriteThatTheTurnSawSucceedCannotFailQuietly(t *testing.T) {
	write := messages.StateCommand{
		Command: messages.TryAdd,
		Key:     "k",
		Value:   messages.JSON("1"),
		TTL:     messages.Duration(time.Second),
		Throw:   new(false),
	}
	r := newRig(t)
	r.post("run", "")
	r.post("staged", "")
	r.drain(onNote(func(ctx context.Context, t *turn, _ string) error {
		command := write
		if t.Group() == "staged" {
			t.Add(messages.Op{Kind: messages.OpState, StateCommand: write})
			command = messages.StateCommand{Command: messages.TryGetValue, Key: "k"}
		}
		_, err := t.SharedState(ctx, command)
		return err
	}))
	if depth := r.Status("s").Depth; depth != 2 {
		t.Fatalf("%d turns were committed without their write", 2-depth)
	}
	for _, group := range []string{"run", "staged"} {
		r.want("true", strings.Contains(r.head(group).LastFailure, "ttl 1s is outside"))
	}
}

func TestAHotKeyMakesProgress(t *testing.T) {
	const count = 640
	r := newRig(t, messages.Catalog{Services: map[string]messages.Service{"s": {MaxAttempts: new(1)}}})
	var runs atomic.Int64
	r.spread(count, 64)
	r.drain(onNote(func(ctx context.Context, t *turn, _ string) error {
		runs.Add(1)
		_, err := total.Increment(ctx, t, 1)
		return err
	}), worker.MaxReaders(64))
	r.want("640 0", r.total(), r.Status("s").Depth)
	if runs.Load() > 2*count {
		t.Errorf("%d runs for %d turns", runs.Load(), count)
	}
}

func TestATurnThatHoldsAHotKeyMayWaitForAnotherThatReadsIt(t *testing.T) {
	r := newRig(t)
	holding, read := make(chan struct{}), make(chan struct{})
	noteRead := sync.OnceFunc(func() { close(read) })
	runs := 0
	r.post("holder", "")
	r.post("other", "")
	r.drain(onNote(func(ctx context.Context, t *turn, _ string) error {
		if t.Group() == "other" {
			<-holding
			defer noteRead()
			_, err := total.Increment(ctx, t, 1)
			return err
		}
		_, err := total.Increment(ctx, t, 1)
		runs++
		switch runs {
		case 1:
			// The conflict raises the gate.
			return errors.Join(err, total.AddOrUpdate(ctx, r.Client("caller"), 10))
		case 2:
			close(holding)
			<-read
		}
		return err
	}), worker.MaxReaders(2))
	r.want("12 0", r.total(), len(r.Failures()))
}

// Two workers share no gate, so they go on colliding.
func TestAHotKeyParksNothingAcrossWorkers(t *testing.T) {
	r := newRig(t, messages.Catalog{Services: map[string]messages.Service{"s": {MaxAttempts: new(1)}}})
	for range 2 {
		r.Serve("s", onNote(func(ctx context.Context, t *turn, _ string) error {
			sum, _, err := total.TryGetValue(ctx, t)
			return errors.Join(err, total.AddOrUpdate(ctx, t, sum+1))
		}), worker.MaxReaders(16))
	}
	r.spread(200, 40)
	r.until(func(status messages.ServiceStatus) bool {
		if status.Retrying > 0 {
			r.Advance(200 * time.Millisecond)
		}
		return status.Depth == 0 || status.Parked > 0
	})
	r.want("200", r.total())
}

func TestALockedGroupCostsNoAttempt(t *testing.T) {
	r := newRig(t)
	held, err := r.Client("s").Receive(t.Context(), messages.Receive{Group: "other", Max: new(0)})
	r.check(err)
	runs := 0
	w := onNote(func(_ context.Context, t *turn, _ string) error {
		runs++
		t.SetState(t.Message.Attempt, client.Group("other"))
		return nil
	})
	r.post("g", "")
	r.drain(w, worker.WithLogger(slog.New(slog.DiscardHandler)))
	r.want("9", runs)
	r.check(r.Client("s").Rollback(t.Context(), messages.Rollback{Tx: held[0].Tx, Release: true}))
	r.Advance(time.Second)
	r.drain(w)
	r.want("1", r.state("other"))
}

func TestARerunGivesTheSameOperations(t *testing.T) {
	r := newRig(t)
	w := onNote(func(ctx context.Context, t *turn, _ string) (err error) {
		t.State, err = total.Increment(ctx, t, 2)
		t.Origin().Send(note.New(t.Now().Format(time.RFC3339)))
		return err
	})
	r.check(total.AddOrUpdate(t.Context(), r.Client("caller"), 5))
	r.Do("caller", func(ops *client.Ops) { ops.Begin("s").Send(note.New("").WithHeader("traceparent", "p")) })
	var saved []byte
	var live []messages.Op
	r.drain(worker.HandlerFunc(func(ctx context.Context, tx *worker.Tx) error {
		tx.Finally(func(messages.Reply, error) {
			saved, _ = messages.Encode(tx.Recording())
			ops, _ := tx.List()
			live = append(live, ops...)
		})
		return w.Handle(ctx, tx)
	}))
	r.Close()

	var recording worker.Recording
	r.check(json.Unmarshal(saved, &recording))
	again, err := worker.Rerun(t.Context(), w, recording)
	r.check(err)
	r.want("3 ", len(again), cmp.Diff(live, again))
	recording.Reads = nil
	if _, err := worker.Rerun(t.Context(), w, recording); !errors.Is(err, worker.ErrNotRecorded) {
		t.Error(err)
	}
}
