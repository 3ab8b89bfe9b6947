package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
)

// Store runs shared-state commands: a [Client] at once, or a worker's turn as part of its commit.
type Store interface {
	SharedState(ctx context.Context, command messages.StateCommand) (messages.StateResult, error)
}

type valueOnly struct{ context.Context }

// ValueOnly returns the context for one call of a [Store] whose caller needs neither the Version nor
// the ExpiresAt of the result. A turn can then answer from a write that is still on its way to the
// broker. The methods of [Key] use it.
func ValueOnly(ctx context.Context) context.Context { return valueOnly{ctx} }

// IsValueOnly reports whether a context is one that [ValueOnly] returned. One derived from it is not.
func IsValueOnly(ctx context.Context) bool {
	_, is := ctx.(valueOnly)
	return is
}

// SharedState is [Client.State] under the name that [Store] needs, since a turn's State is its group's.
func (c *Client) SharedState(ctx context.Context, command messages.StateCommand) (messages.StateResult, error) {
	return c.State(ctx, command)
}

// Key is a key of shared state whose value is the JSON of a T, as encoding/json writes and reads
// it. Its methods report a key that is there, or not, as a bool; any other failure, such as a TTL
// out of bounds, is an error that matches [messages.StateFailed].
//
// A write to a key that was read through the same turn or [Client], or through the turn's client,
// keeps the fields that T lacks, as a worker does for a group's state, or else fails with
// [ErrUnknownFields]. Any other write replaces the whole value.
type Key[T any] struct {
	Name string
	// TTL is how long a value lives after each write. Writing needs one.
	TTL time.Duration
	// Global picks the scope that all callers share, in place of the caller's own.
	Global bool
	// Secret masks the value wherever operators see it.
	Secret bool
	// Min and Max, if set, bound the sum of [Key.Increment].
	Min, Max *int64
}

// At returns the key whose name is this one's followed by suffix, for a family such as "stock/".
func (k Key[T]) At(suffix string) Key[T] {
	k.Name += suffix
	return k
}

// AddOrUpdate stores a value with a new TTL.
func (k Key[T]) AddOrUpdate(ctx context.Context, store Store, value T) error {
	_, err := k.run(ctx, store, messages.AddOrUpdate, &value)
	return err
}

// GetOrAdd returns the stored value, leaving its TTL, or else stores and returns this one.
func (k Key[T]) GetOrAdd(ctx context.Context, store Store, value T) (T, error) {
	stored, _, err := k.read(ctx, store, messages.GetOrAdd, &value)
	return stored, err
}

// TryAdd stores a value unless the key is there.
func (k Key[T]) TryAdd(ctx context.Context, store Store, value T) (added bool, err error) {
	result, err := k.run(ctx, store, messages.TryAdd, &value)
	return result.Success, err
}

// TryGetValue returns the stored value.
func (k Key[T]) TryGetValue(ctx context.Context, store Store) (value T, found bool, err error) {
	return k.read(ctx, store, messages.TryGetValue, nil)
}

// TryUpdate stores a value with a new TTL if the key is there.
func (k Key[T]) TryUpdate(ctx context.Context, store Store, value T) (found bool, err error) {
	result, err := k.run(ctx, store, messages.TryUpdate, &value)
	return result.Success, err
}

// TryRemove removes the key and returns its value.
func (k Key[T]) TryRemove(ctx context.Context, store Store) (value T, found bool, err error) {
	return decode[T](k.run(ctx, store, messages.TryRemove, nil))
}

// GetTTL returns how long the key has left, rounded up to a second, or [Never].
func (k Key[T]) GetTTL(ctx context.Context, store Store) (left time.Duration, found bool, err error) {
	seconds, found, err := decode[*int64](k.run(ctx, store, messages.GetTTL, nil))
	switch {
	case !found:
		return 0, false, err
	case seconds == nil:
		return Never, true, nil
	}
	return time.Duration(*seconds) * time.Second, true, nil
}

// UpdateTTL gives the key a new TTL if it is there.
func (k Key[T]) UpdateTTL(ctx context.Context, store Store) (found bool, err error) {
	result, err := k.run(ctx, store, messages.UpdateTTL, nil)
	return result.Success, err
}

// Increment adds to an integer, which counts from 0 if absent, and returns the sum.
func (k Key[T]) Increment(ctx context.Context, store Store, by T) (T, error) {
	sum, _, err := decode[T](k.run(ctx, store, messages.Increment, &by))
	return sum, err
}

// Stage adds a command to a commit, which is refused whole if a writing command fails. The value
// is ignored by commands that take none.
func (k Key[T]) Stage(ops *Ops, command messages.Command, value T) {
	staged, err := k.command(command, &value)
	if err == nil {
		err = k.carry(ops.ctx, ops, &staged)
	}
	ops.err = cmp.Or(ops.err, err)
	ops.Add(messages.Op{Kind: messages.OpState, StateCommand: staged})
}

func (k Key[T]) command(name messages.Command, value *T) (command messages.StateCommand, err error) {
	command = messages.StateCommand{Command: name, Key: k.Name, Global: k.Global}
	if name.SetsTTL() {
		command.TTL = messages.Duration(k.TTL)
		command.Secret = k.Secret
	}
	if name == messages.Increment {
		command.Min, command.Max = k.Min, k.Max
	}
	if name.SetsTTL() && name != messages.UpdateTTL {
		command.Value, err = json.Marshal(value)
		if err != nil {
			return command, fmt.Errorf("encode the value of key %q: %w", k.Name, messages.Private(err))
		}
	}
	return command, nil
}

func (k Key[T]) run(ctx context.Context, store Store, name messages.Command, value *T) (messages.StateResult, error) {
	command, err := k.command(name, value)
	if remembering, ok := store.(memory); ok && err == nil {
		err = k.carry(ctx, remembering, &command)
	}
	if err != nil {
		return messages.StateResult{}, err
	}
	result, err := store.SharedState(ValueOnly(ctx), command)
	if err == nil && !result.Success && !result.Reason.AboutPresence() {
		err = name.Failed(&result)
	}
	return result, err
}

func decode[T any](result messages.StateResult, failure error) (value T, found bool, err error) {
	if failure != nil || !result.Success {
		return value, false, failure
	}
	if err := json.Unmarshal(result.Value, &value); err != nil {
		return value, false, fmt.Errorf("decode a value of shared state: %w", messages.Private(err))
	}
	return value, true, nil
}
