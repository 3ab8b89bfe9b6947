package messages

import (
	"cmp"
	"time"
)

// Commit is operations that all take effect, in order, or not at all.
type Commit struct {
	Identity
	// Tx is the token of a delivery. Its messages are consumed first and its locks released. If
	// the commit is refused, the transaction stays open.
	Tx string `json:"tx,omitempty"`
	// Consume, if set, consumes only this many of the transaction's messages.
	Consume *int `json:"consume,omitempty"`
	Ops     []Op `json:"ops,omitzero"`
	// Next is a receive that runs after the commit and does not wait.
	Next *Receive `json:"next,omitzero"`
	// Now is the time that the handler went by, if any. It is only journalled, for a rerun.
	Now *time.Time `json:"now,omitempty"`
	// Quiet leaves the results out of the reply, and out of what is remembered for a repeat.
	Quiet bool `json:"quiet,omitzero"`
}

// OpKind names an operation.
type OpKind string

// The operations of a commit.
const (
	OpBegin    OpKind = "begin"
	OpSend     OpKind = "send"
	OpEnd      OpKind = "end"
	OpPost     OpKind = "post"
	OpTimer    OpKind = "timer"
	OpMove     OpKind = "move"
	OpSetState OpKind = "set_state"
	OpState    OpKind = "state"
	OpPublish  OpKind = "publish"
)

// Op is one operation of a commit. A field that its kind does not take is refused.
type Op struct {
	Kind OpKind `json:"op"`

	// Handle names the endpoint. For begin, the caller may choose it. Without a transaction it
	// defaults to the dialog last begun in this commit.
	Handle string `json:"handle,omitempty"`
	// Handles sends one message on several dialogs.
	Handles []string `json:"handles,omitzero"`
	// Group is one of the caller's groups. It defaults to the first that the transaction locked.
	Group string `json:"group,omitempty"`

	// To is the target service of begin or post.
	To string `json:"to,omitempty"`
	// ToGroup is the group that the target joins; by default a new one.
	ToGroup string `json:"to_group,omitempty"`
	// Contract defaults to the target's first.
	Contract string `json:"contract,omitempty"`
	// Lifetime defaults to that of the caller's service.
	Lifetime *Duration `json:"lifetime,omitempty"`
	// Label comes back with every message that the initiator receives on this dialog.
	Label string `json:"label,omitempty"`
	// Related is a handle whose group the new dialog joins.
	Related string `json:"related,omitempty"`
	// Strict refuses begin at once if the target is missing or does not accept the contract.
	Strict bool `json:"strict,omitzero"`

	// Type defaults to the only one that the contract lets this side send, else to "default".
	Type string `json:"type,omitempty"`
	Body
	// Headers of a timer or an end hold only the [Trace] that its message is to carry.
	Headers Headers `json:"headers,omitzero"`
	// Delay holds a post back. One below zero means now.
	Delay Duration `json:"delay,omitzero"`
	// At is when a timer fires or a post arrives, in place of After or Delay. One that has passed means now.
	At *time.Time `json:"at,omitempty"`
	// BestEffort lets a send that crosses the end of its dialog vanish, and not become a dead letter.
	BestEffort bool `json:"best_effort,omitzero"`

	// Subject is where publish sends its message. One of the catalog's sinks must cover it.
	Subject string `json:"subject,omitempty"`

	// Error ends the dialog as failed.
	Error *DialogError `json:"error,omitempty"`
	// Discard drops unread messages at end, which otherwise become dead letters.
	Discard bool `json:"discard,omitzero"`
	// Cleanup removes the endpoint and tells nobody.
	Cleanup bool `json:"cleanup,omitzero"`

	// Name is that of a group's timer.
	Name string `json:"name,omitempty"`
	// After is when the timer fires. One below zero means now.
	After *Duration `json:"after,omitempty"`
	// Cancel withdraws the timer, and its firing if that has not been consumed.
	Cancel bool `json:"cancel,omitzero"`

	// From and Before pick the numbers of the records to drop. By default that is all.
	From   uint64  `json:"from,omitzero"`
	Before *uint64 `json:"before,omitempty"`

	// StateCommand is what a state operation runs. Its Value, TTL and IfVersion also serve set_state,
	// and its Value append.
	StateCommand
}

// DialogError is the body of a [TypeError] message. Callers use codes above 0.
type DialogError struct {
	Code        int64  `json:"code"`
	Description string `json:"description"`
}

// Codes of the errors that the broker sends. Each is the number of the like error in SQL Server,
// negated, except [ErrorPoison]. That tells of a message that used up its attempts under
// [PoisonFail], while SQL Server's 9617 tells of a disabled queue.
const (
	ErrorContractRefused int64 = -8408
	ErrorPeerGone        int64 = -8462
	ErrorServiceDropped  int64 = -8470
	ErrorLifetime        int64 = -8489
	ErrorNoSuchService   int64 = -8490
	ErrorAccessDenied    int64 = -8494
	ErrorPoison          int64 = -9617
	// ErrorRemoved tells that an operator has removed the other side's group. SQL Server has none like it.
	ErrorRemoved int64 = -9900
	// ErrorRouteBroken tells that one of the dialog's two brokers has lost a part of its history, or that an
	// operator has given up the route. SQL Server has none like it.
	ErrorRouteBroken int64 = -9901
	// ErrorCannotCross tells that the other broker cannot take a message, such as one too large for its NATS server.
	ErrorCannotCross int64 = -9902
	// ErrorRepeated tells that a call with the same id has been made at another broker.
	ErrorRepeated int64 = -9903
)

// Result is the outcome of one operation. Each kind sets its own fields.
type Result struct {
	// Dialog answers begin and post.
	Dialog string `json:"dialog,omitempty"`
	// Handle and Group answer begin.
	Handle string `json:"handle,omitempty"`
	Group  string `json:"group,omitempty"`
	// Seq is the number of a sent message.
	Seq *int64 `json:"seq,omitempty"`
	// Delivered is false, in place of Seq, when the message had nowhere to go.
	Delivered *bool `json:"delivered,omitempty"`
	// Sends answers a send with handles, one each.
	Sends []Result `json:"sends,omitzero"`
	// StateResult answers state.
	*StateResult
}

func (c *Commit) validate(limits Limits) *Error {
	if refusal := cmp.Or(c.Identity.validate(), CheckID("tx", c.Tx)); refusal != nil {
		return refusal
	}
	if c.Consume != nil && (c.Tx == "" || *c.Consume < 0) {
		return BadRequest.Errorf("consume needs tx, and must be 0 or more")
	}
	if weight := (&Request{Commit: c}).Weight(); weight > MaxOps {
		return TooLarge.Errorf("the commit has %d operations; the limit is %d", weight, MaxOps)
	}
	for i := range c.Ops {
		if refusal := c.Ops[i].Validate(limits); refusal != nil {
			refusal.Op = new(i)
			return refusal
		}
	}
	switch {
	case c.Next == nil:
		return nil
	case c.Next.Wait != 0 || c.Next.Tx != "":
		return BadRequest.Errorf("next takes neither wait nor tx; send a receive for those")
	default:
		return c.Next.validate()
	}
}
