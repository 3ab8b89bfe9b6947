package client

import (
	"time"

	"github.com/parley/parley/messages"
)

// OpOption sets a field of an operation. The broker refuses one that the operation does not take.
type OpOption func(*messages.Op)

// Never is a lifetime or TTL that does not run out.
const Never = time.Duration(messages.Never)

// Contract picks a contract other than the target's first.
func Contract(name string) OpOption { return func(op *messages.Op) { op.Contract = name } }

// Lifetime is how long a dialog may last before both sides get an error.
func Lifetime(span time.Duration) OpOption {
	return func(op *messages.Op) { op.Lifetime = new(messages.Duration(span)) }
}

// Handle chooses the handle of a new dialog, which must not be in use in this service.
func Handle(handle string) OpOption { return func(op *messages.Op) { op.Handle = handle } }

// Label comes back with every message that this side receives on the dialog.
func Label(label string) OpOption { return func(op *messages.Op) { op.Label = label } }

// Group picks one of this service's groups other than the transaction's.
func Group(name string) OpOption { return func(op *messages.Op) { op.Group = name } }

// Related puts a new dialog in the group of another.
func Related(other Dialog) OpOption { return func(op *messages.Op) { op.Related = other.handle } }

// ToGroup names the group that the target joins, in place of a new one.
func ToGroup(name string) OpOption { return func(op *messages.Op) { op.ToGroup = name } }

// Strict refuses the commit if the target is missing or does not accept the contract.
func Strict() OpOption { return func(op *messages.Op) { op.Strict = true } }

// Delay holds a post back.
func Delay(span time.Duration) OpOption { return func(op *messages.Op) { op.Delay = *fromNow(span) } }

// At holds a post back until a moment. One that has passed means now.
func At(moment time.Time) OpOption { return func(op *messages.Op) { op.At = new(moment.UTC()) } }

// BestEffort lets a send that crosses the end of its dialog vanish, and not become a dead letter. It
// is for news that is worth nothing later, such as progress.
func BestEffort() OpOption { return func(op *messages.Op) { op.BestEffort = true } }

// TTL is how long a group's state lives after this write. With 0 or [Never] it is kept for good.
func TTL(span time.Duration) OpOption {
	return func(op *messages.Op) { op.TTL = messages.Duration(span) }
}

// IfVersion refuses the commit with [messages.Conflict] unless the group's state is at this version.
// With 0 it must have none.
func IfVersion(version uint64) OpOption { return func(op *messages.Op) { op.IfVersion = &version } }

// Discard drops a side's unread messages when it ends, which otherwise become dead letters.
func Discard() OpOption { return func(op *messages.Op) { op.Discard = true } }

// Cleanup ends a side without telling the other.
func Cleanup() OpOption { return func(op *messages.Op) { op.Cleanup = true } }
