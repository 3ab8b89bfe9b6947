package worker

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

var (
	// A service cannot read the broker's bounds, so the commit is where they are checked.
	anyTTL  = messages.TTLBounds{Min: 1, Max: messages.Never}
	anySize = messages.Limits{PayloadBytes: 4 * messages.MaxEntryBytes}
)

type keyID struct {
	name   string
	global bool
}

// reading is a key as a turn was given it.
type reading struct {
	messages.StateResult
	// tentative marks a value from a commit that is still on its way. It has no version or expiry yet.
	tentative bool
}

// keyView is a key of shared state as a turn sees it.
type keyView struct {
	messages.Stored
	// read is set once the key has been read, at this version; overwritten, if there was no need to.
	read, overwritten bool
	version           uint64
	// tentative is as in a [reading]; changed tells that Stored shows a write of the turn's.
	tentative, changed bool
	// pending are the indexes of the operations on the key that Stored does not show yet.
	pending []int
}

// SharedState runs a command of shared state inside the turn, which makes it a [client.Store].
//
// The first use of a key reads it from the broker, except for AddOrUpdate. The commit holds only if
// the key is still as it was read. Writes take effect with the commit, and the turn sees them at
// once; the result's Version stays the one read. Turns that share a hot key are many times faster under
// [client.ValueOnly].
//
// Unless Throw is set, a key that is absent or present is a result, and any other failure an error
// that matches [messages.StateFailed]. A TTL that is missing, or outside the catalog's bounds, fails
// the turn whatever Throw says and the handler returns.
func (tx *Tx) SharedState(ctx context.Context, command messages.StateCommand) (messages.StateResult, error) {
	if refusal := command.Validate(anySize); refusal != nil {
		return messages.StateResult{}, refusal
	}
	if command.Command.SetsTTL() && command.TTL <= 0 {
		// It names no key, so the log may show it.
		err := fmt.Errorf("%w: %s needs a ttl, such as 1h", messages.StateFailed, command.Command)
		tx.fail(err)
		return messages.StateResult{}, err
	}
	id := keyID{command.Key, command.Global}
	view := tx.changed().key(id)
	valueOnly := client.IsValueOnly(ctx) && command.Command != messages.GetTTL && command.IfVersion == nil
	guard, err := tx.fillView(ctx, &command, view, valueOnly)
	if err != nil {
		return messages.StateResult{}, err
	}
	tx.catchUp(view)

	result, err := view.try(&command, tx.Now())
	switch {
	case result.Success && command.Command.Writes():
		// The turn has seen it succeed, so the commit must not stand without it.
		command.Throw = nil
	case guard.version != nil || guard.value != nil:
		// GetTTL, since its result is short.
		command = messages.StateCommand{Command: messages.GetTTL, Key: id.name, Global: id.global}
	default:
		return result, err
	}
	command.IfVersion = guard.version
	command.IfValue = guard.value
	tx.Add(messages.Op{Kind: messages.OpState, StateCommand: command})
	return result, err
}

// guard is the condition under which a commit may stand on what its turn has read of a key.
type guard struct {
	version *uint64
	value   messages.JSON
}

// fillView fills in a key's view as far as a command needs. It returns the guard that the command has to
// carry, if any.
func (tx *Tx) fillView(
	ctx context.Context, command *messages.StateCommand, view *keyView, valueOnly bool,
) (guard, error) {
	id := keyID{command.Key, command.Global}
	first := command
	if len(view.pending) > 0 {
		first = &tx.ops()[view.pending[0]].StateCommand
	}
	switch {
	case view.tentative && !valueOnly:
		return guard{}, tx.confirm(ctx, id, view)
	case view.read || view.overwritten:
		return guard{}, nil
	case first.Command == messages.AddOrUpdate && command.IfVersion == nil && command.IfValue == nil:
		view.overwritten = first.TTL > 0
		return guard{}, nil
	}
	found, err := tx.read(ctx, id, valueOnly && first.IfVersion == nil && first.IfValue == nil)
	if err != nil {
		return guard{}, err
	}
	view.Stored = messages.Stored{Value: found.Value, ExpiresAt: messages.TimeOrZero(found.ExpiresAt)}
	view.version = found.Version
	view.read = true
	view.tentative = found.tentative
	tx.reads = append(tx.reads, Read{
		Key: id.name, Global: id.global, Value: found.Value, Version: found.Version, ExpiresAt: view.ExpiresAt,
	})
	needed := guard{version: &view.version}
	if found.tentative && found.Value != nil {
		needed = guard{value: found.Value}
	}
	// It goes on the first operation on the key, as later ones find the turn's own version.
	switch {
	case first == command:
		return needed, nil
	case needed.value != nil:
		first.IfValue = needed.value
	case first.IfVersion == nil:
		first.IfVersion = needed.version
	}
	return guard{}, nil
}

func (tx *Tx) read(ctx context.Context, id keyID, valueOnly bool) (reading, error) {
	found, err := tx.env.outside.read(ctx, id, valueOnly)
	if err != nil {
		return found, fmt.Errorf("read key %s: %w", messages.Quote(id.name), err)
	}
	return found, nil
}

// confirm learns the version and the expiry of a tentative value, once that is stored.
func (tx *Tx) confirm(ctx context.Context, id keyID, view *keyView) error {
	found, err := tx.read(ctx, id, false)
	if err != nil {
		return err
	}
	read := &tx.reads[slices.IndexFunc(tx.reads, func(read Read) bool { return id == keyID{read.Key, read.Global} })]
	if !bytes.Equal(found.Value, read.Value) {
		tx.fail(messages.Conflict.Errorf("key %s has changed since the turn read it", messages.Quote(id.name)))
		return tx.err
	}
	read.Version = found.Version
	read.ExpiresAt = messages.TimeOrZero(found.ExpiresAt)
	view.version = found.Version
	view.tentative = false
	if !view.changed {
		view.ExpiresAt = read.ExpiresAt
	}
	first := slices.IndexFunc(tx.ops(), func(op messages.Op) bool {
		return op.Kind == messages.OpState && id == keyID{op.Key, op.Global}
	})
	tx.ops()[first].IfVersion = &view.version
	return nil
}

// noteWrites tells what the turn's commit will leave in each key that it writes.
func (tx *Tx) noteWrites(written map[keyID]writtenValue) {
	// A larger value would weigh on the commits that repeat it as their condition.
	const maxValueBytes = 16 << 10
	for id, view := range tx.changed().keys {
		stored := view.Stored
		known := view.read || view.overwritten
		changed := view.changed
		for _, index := range view.pending {
			command := tx.ops()[index].StateCommand
			if command.Validate(anySize) != nil || !command.Command.Writes() {
				continue
			}
			known = known || command.Command == messages.AddOrUpdate
			if effect := command.Evaluate(stored, tx.time, anyTTL); effect.Changed || !known {
				stored = effect.After
				changed = true
			}
		}
		switch {
		case !changed:
		case known && len(stored.Value) <= maxValueBytes:
			written[id] = writtenValue{value: stored.Value.Clone(), known: true}
		default:
			written[id] = writtenValue{}
		}
	}
}

// catchUp shows in a view what the turn's operations, staged ones too, have done to its key.
func (tx *Tx) catchUp(view *keyView) {
	for _, index := range view.pending {
		if command := tx.ops()[index].StateCommand; command.Validate(anySize) == nil {
			if effect := command.Evaluate(view.Stored, tx.Now(), anyTTL); effect.Changed {
				view.Stored = effect.After
				view.changed = true
				// The turn now builds on it, so the commit must not stand without it.
				tx.ops()[index].Throw = nil
			}
		}
	}
	view.pending = view.pending[:0]
}

// try returns what a command would answer.
func (v *keyView) try(command *messages.StateCommand, now time.Time) (messages.StateResult, error) {
	if command.IfVersion != nil && (v.overwritten || *command.IfVersion != v.version) {
		const text = "key %s does not have version %d"
		return messages.StateResult{}, messages.Conflict.Errorf(text, messages.Quote(command.Key), *command.IfVersion)
	}
	if refusal := command.CheckIfValue(v.Value); refusal != nil {
		return messages.StateResult{}, refusal
	}
	effect := command.Evaluate(v.Stored, now, anyTTL)
	result := effect.Result(v.Stored, v.version)
	// A handler that does not look at the result must not commit without its write.
	if refusal := command.Thrown(&result, !result.Reason.AboutPresence()); refusal != nil {
		return result, refusal
	}
	return result, nil
}
