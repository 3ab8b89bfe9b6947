package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const (
	stateClients = 6
	stateKeys    = 4
)

var stateCommands = []messages.Command{
	messages.AddOrUpdate, messages.GetOrAdd, messages.TryAdd, messages.TryGetValue,
	messages.TryUpdate, messages.TryRemove, messages.Increment, messages.Increment,
}

// keyCommand is an input of the model.
type keyCommand struct {
	command messages.Command
	key     string
	value   int
}

// maybe is a key's value, or a command's outcome. The zero value is an absent key, or a failure.
type maybe struct {
	present bool
	value   int
}

func (c keyCommand) on(key maybe) (outcome, after maybe) {
	given := maybe{true, c.value}
	switch {
	case c.command == messages.Increment:
		sum := maybe{true, key.value + c.value}
		return sum, sum
	case c.command == messages.TryRemove:
		return key, maybe{}
	case c.command == messages.TryGetValue, c.command == messages.GetOrAdd && key.present:
		return key, key
	case c.command == messages.TryAdd && key.present, c.command == messages.TryUpdate && !key.present:
		return maybe{}, key
	}
	return given, given
}

var keyModel = porcupine.Model{
	Init: func() any { return maybe{} },
	Step: func(state, input, output any) (bool, any) {
		outcome, after := input.(keyCommand).on(state.(maybe))
		return outcome == output.(maybe), after
	},
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, operation := range history {
			key := operation.Input.(keyCommand).key
			byKey[key] = append(byKey[key], operation)
		}
		return slices.Collect(maps.Values(byKey))
	},
}

// stateLoad is clients that contend for a few global keys. The Go client repeats a command until it
// has an answer, so one that a kill cuts off must still take effect exactly once.
type stateLoad struct {
	began     time.Time
	closing   atomic.Bool
	progress  chan struct{}
	histories [stateClients][]porcupine.Operation
}

func (l *stateLoad) run(ctx context.Context, id int, caller *client.Client) error {
	random := rand.New(rand.NewPCG(*seed, uint64(id)))
	for !l.closing.Load() {
		input := keyCommand{stateCommands[random.IntN(len(stateCommands))], fmt.Sprint("key-", random.IntN(stateKeys)), 1 + random.IntN(1e9)}
		command := messages.StateCommand{Command: input.command, Key: input.key, Global: true}
		if input.command.SetsTTL() {
			command.Value, command.TTL = integer(input.value), keyTTL
		}
		called := time.Since(l.began)
		result, err := caller.State(ctx, command)
		returned, outcome := time.Since(l.began), maybe{present: result.Success}
		if err == nil && result.Success {
			outcome.value, err = strconv.Atoi(string(result.Value))
		}
		if err != nil {
			return fmt.Errorf("%v: %w", input, err)
		}
		l.histories[id] = append(l.histories[id], porcupine.Operation{ClientId: id, Input: input, Output: outcome, Call: int64(called), Return: int64(returned)})
		select {
		case l.progress <- struct{}{}:
		default:
		}
	}
	return nil
}

func TestSharedStateIsLinearizableAcrossKills(t *testing.T) {
	t.Parallel()
	server := serveTrimming(t)
	l := &stateLoad{began: time.Now(), progress: make(chan struct{})}
	ctx, stop := context.WithCancelCause(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	for id := range stateClients {
		caller := client.New(connect(t, server), fmt.Sprint("process-", id))
		running.Go(func() { stopOn(stop, l.run(ctx, id, caller)) })
	}
	killOften(ctx, t, server, l.progress, func() {})
	l.closing.Store(true)
	awaitAll(ctx, t, &running)
	server.Kill()
	verify(t, server.DataDir())

	history := slices.Concat(l.histories[:]...)
	if result := porcupine.CheckOperationsTimeout(keyModel, history, patience); result != porcupine.Ok {
		t.Fatalf("seed %d: the check of %d commands gives %s", *seed, len(history), result)
	}
	t.Logf("seed %d: %d kills during %d commands", *seed, *kills, len(history))
}

func TestKeyModelFindsLostAndRepeatedWrites(t *testing.T) {
	for read, want := range map[maybe]bool{{true, 5}: true, {}: false, {true, 10}: false} {
		history := []porcupine.Operation{
			{Input: keyCommand{messages.Increment, "k", 5}, Output: maybe{true, 5}, Call: 1, Return: 2},
			{Input: keyCommand{messages.TryGetValue, "k", 0}, Output: read, Call: 3, Return: 4},
		}
		if got := porcupine.CheckOperations(keyModel, history); got != want {
			t.Errorf("reading %v after an increment by 5: linearizable is %t; want %t", read, got, want)
		}
	}
}
