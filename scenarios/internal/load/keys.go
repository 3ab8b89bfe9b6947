package load

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/nats-io/nats.go"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

const stateKeys = 4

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

type contest struct {
	*Load
	seed      uint64
	began     time.Time
	histories [][]porcupine.Operation
}

// Keys starts clients that contend for a few global keys. The Go client repeats a command until it
// has an answer, so one that a fault cuts off must still take effect exactly once.
func (l *Load) Keys(clients int, seed uint64) {
	c := &contest{Load: l, seed: seed, began: time.Now(), histories: make([][]porcupine.Operation, clients)}
	for id := range clients {
		caller := client.New(l.connect(), fmt.Sprint("process-", id), l.Options...)
		l.start(&l.producers, func(ctx context.Context) error { return c.run(ctx, id, caller) })
	}
	l.audits = append(l.audits, func(*nats.Conn) {
		history := slices.Concat(c.histories...)
		if result := porcupine.CheckOperationsTimeout(keyModel, history, Patience); result != porcupine.Ok {
			l.tb.Errorf("the check of linearizability gives %s", result)
		}
		l.tb.Logf("audited %d commands", len(history))
	})
}

func (c *contest) run(ctx context.Context, id int, caller *client.Client) error {
	random := rand.New(rand.NewPCG(c.seed, uint64(id)))
	for !c.closing.Load() {
		input := keyCommand{
			stateCommands[random.IntN(len(stateCommands))],
			fmt.Sprint("key-", random.IntN(stateKeys)),
			1 + random.IntN(1e9),
		}
		command := messages.StateCommand{Command: input.command, Key: input.key, Global: true}
		if input.command.SetsTTL() {
			command.Value = integer(input.value)
			command.TTL = keyTTL
		}
		called := time.Since(c.began)
		result, err := caller.State(ctx, command)
		returned := time.Since(c.began)
		outcome := maybe{present: result.Success}
		if err == nil && result.Success {
			outcome.value, err = strconv.Atoi(string(result.Value))
		}
		if err != nil {
			return fmt.Errorf("%v: %w", input, err)
		}
		c.histories[id] = append(c.histories[id], porcupine.Operation{
			ClientId: id, Input: input, Output: outcome, Call: int64(called), Return: int64(returned),
		})
		c.acknowledged()
	}
	return nil
}
