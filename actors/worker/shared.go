package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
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

// keyView is a key of shared state as a turn sees it.
type keyView struct {
	messages.Stored
	// read is set once the key has been read, at this version; overwritten, if there was no need to.
	read, overwritten bool
	version           uint64
	// pending are the indexes of the operations on the key that Stored does not show yet.
	pending []int
}

// SharedState runs a command of shared state inside the turn, which makes it a [client.Store].
//
// The first use of a key reads it from the broker, except for AddOrUpdate. The commit holds only if
// the key is still as it was read. Writes take effect with the commit, and the turn sees them at
// once; the result's Version stays the one read.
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
	first := &command
	if len(view.pending) > 0 {
		first = &tx.ops()[view.pending[0]].StateCommand
	}
	var condition *uint64
	switch {
	case view.read || view.overwritten:
	case first.Command == messages.AddOrUpdate && command.IfVersion == nil:
		view.overwritten = first.TTL > 0
	default:
		if err := tx.read(ctx, id, view); err != nil {
			return messages.StateResult{}, err
		}
		// It goes on the first operation on the key, as later ones find the turn's own version.
		if condition = new(view.version); first != &command {
			if first.IfVersion == nil {
				first.IfVersion = condition
			}
			condition = nil
		}
	}
	tx.catchUp(view)

	result, err := view.try(&command, tx.Now())
	switch command.IfVersion = condition; {
	case result.Success && command.Command.Writes():
		// The turn has seen it succeed, so the commit must not stand without it.
		command.Throw = nil
		tx.Add(messages.Op{Kind: messages.OpState, StateCommand: command})
	case condition != nil:
		// GetTTL, since its result is short.
		tx.Add(messages.Op{Kind: messages.OpState, StateCommand: messages.StateCommand{Command: messages.GetTTL, Key: id.name, Global: id.global, IfVersion: condition}})
	}
	return result, err
}

func (tx *Tx) read(ctx context.Context, id keyID, view *keyView) error {
	found, err := tx.outside.read(ctx, id)
	if err != nil {
		return fmt.Errorf("read key %s: %w", messages.Quote(id.name), err)
	}
	view.Stored, view.version, view.read = messages.Stored{Value: found.Value, ExpiresAt: messages.TimeOrZero(found.ExpiresAt)}, found.Version, true
	tx.reads = append(tx.reads, Read{Key: id.name, Global: id.global, Value: found.Value, Version: found.Version, ExpiresAt: view.ExpiresAt})
	return nil
}

// catchUp shows in a view what the turn's operations, staged ones too, have done to its key.
func (tx *Tx) catchUp(view *keyView) {
	for _, index := range view.pending {
		if command := tx.ops()[index].StateCommand; command.Validate(anySize) == nil {
			if effect := command.Evaluate(view.Stored, tx.Now(), anyTTL); effect.Changed {
				view.Stored = effect.After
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
		return messages.StateResult{}, messages.Conflict.Errorf("key %s does not have version %d", messages.Quote(command.Key), *command.IfVersion)
	}
	effect := command.Evaluate(v.Stored, now, anyTTL)
	result := effect.Result(v.Stored, v.version)
	// A handler that does not look at the result must not commit without its write.
	if refusal := command.Thrown(&result, !result.Reason.AboutPresence()); refusal != nil {
		return result, refusal
	}
	return result, nil
}
