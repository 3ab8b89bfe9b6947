package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/parley/parley/messages"
)

// Ops collects the operations of one commit. Nothing happens until that commit, whose reply has a
// result for each, in order. The zero value is empty.
type Ops struct {
	list []messages.Op
	err  error
	// read has the objects and arrays that a turn has read through a [Key].
	read map[keyID]messages.JSON
	// client, if any, knows of the keys that were read through it, and reads them again under ctx.
	client *Client
	ctx    context.Context
}

// OpsIn returns an empty Ops that reuses the memory of a list which is no longer needed.
func OpsIn(used []messages.Op) Ops {
	clear(used)
	return Ops{list: used[:0]}
}

// OpsIn is [OpsIn] for a commit of this client's. A [Key] that was read through the client keeps,
// when it is written there, the fields that its type lacks.
func (c *Client) OpsIn(ctx context.Context, used []messages.Op) Ops {
	ops := OpsIn(used)
	ops.client = c
	ops.ctx = ctx
	return ops
}

// List returns the operations, or the first error in making them.
func (o *Ops) List() ([]messages.Op, error) { return o.list, o.err }

// Add appends an operation as it is on the wire.
func (o *Ops) Add(op messages.Op, options ...OpOption) {
	o.list = append(o.list, op)
	for _, option := range options {
		option(&o.list[len(o.list)-1])
	}
}

func (o *Ops) addContent(op messages.Op, content Content, options []OpOption) {
	op.Type = content.Type
	op.Body = content.Body
	op.Headers = content.Headers
	o.err = cmp.Or(o.err, content.err)
	o.Add(op, options...)
}

// Begin opens a dialog with a service. It takes [Contract], [Lifetime], [Handle], [Label], [Group],
// [Related], [ToGroup] and [Strict].
func (o *Ops) Begin(to string, options ...OpOption) Dialog {
	index := len(o.list)
	o.Add(messages.Op{Kind: messages.OpBegin, To: to}, options...)
	return o.On(cmp.Or(o.list[index].Handle, messages.BegunBy(index)))
}

// On returns this service's side of the dialog with a handle.
func (o *Ops) On(handle string) Dialog { return Dialog{o, handle} }

// Post sends a one-way message to a service, or to each subscriber of a topic. It takes [Contract],
// [ToGroup], and [Delay] or [At].
func (o *Ops) Post(to string, content Content, options ...OpOption) {
	o.addContent(messages.Op{Kind: messages.OpPost, To: to}, content, options)
}

// Multicast sends one message on several dialogs, and stores its body once. It takes [BestEffort].
func (o *Ops) Multicast(handles []string, content Content, options ...OpOption) {
	if len(handles) > 0 {
		o.addContent(messages.Op{Kind: messages.OpSend, Handles: handles}, content, options)
	}
}

// Publish sends a message, whose Type is not used, to a JetStream subject under one of the catalog's
// sinks, once the commit is on disk.
func (o *Ops) Publish(subject string, content Content) {
	content.Type = ""
	o.addContent(messages.Op{Kind: messages.OpPublish, Subject: subject}, content, nil)
}

// SetState replaces a group's state with the JSON of a value; nil clears it. It takes [Group],
// [IfVersion] and [TTL]. Without that the state is kept for good, even if the one before had a TTL.
func (o *Ops) SetState(value any, options ...OpOption) {
	encoded, err := json.Marshal(value)
	if err != nil {
		o.err = cmp.Or(o.err, fmt.Errorf("encode the group's state: %w", messages.Private(err)))
	}
	o.Add(messages.Op{Kind: messages.OpSetState, StateCommand: messages.StateCommand{Value: encoded}}, options...)
}

// SetTimer sets or replaces one of a group's timers. It takes [Group].
func (o *Ops) SetTimer(name string, after time.Duration, options ...OpOption) {
	o.Add(messages.Op{Kind: messages.OpTimer, Name: name, After: fromNow(after)}, options...)
}

// SetTimerAt is [Ops.SetTimer] for a moment. One that has passed means now.
func (o *Ops) SetTimerAt(name string, moment time.Time, options ...OpOption) {
	o.Add(messages.Op{Kind: messages.OpTimer, Name: name, At: new(moment.UTC())}, options...)
}

// CancelTimer withdraws one of a group's timers, even if it has just fired. It takes [Group].
func (o *Ops) CancelTimer(name string, options ...OpOption) {
	o.Add(messages.Op{Kind: messages.OpTimer, Name: name, Cancel: true}, options...)
}

// fromNow takes a time that has passed as now, as [time.After] does.
func fromNow(after time.Duration) *messages.Duration { return new(messages.Duration(max(0, after))) }

// Dialog adds operations on one side of a dialog to a commit.
type Dialog struct {
	ops    *Ops
	handle string
}

// Send sends a message, and returns the dialog for more. It takes [BestEffort].
func (d Dialog) Send(content Content, options ...OpOption) Dialog {
	d.ops.addContent(messages.Op{Kind: messages.OpSend, Handle: d.handle}, content, options)
	return d
}

// End ends this side. It takes [Discard] and [Cleanup].
func (d Dialog) End(options ...OpOption) {
	d.ops.Add(messages.Op{Kind: messages.OpEnd, Handle: d.handle}, options...)
}

// Fail ends this side with an error, whose code is above 0. It takes [Discard].
func (d Dialog) Fail(code int64, description string, options ...OpOption) {
	fault := &messages.DialogError{Code: code, Description: messages.Clip(description, messages.MaxReasonBytes)}
	d.ops.Add(messages.Op{Kind: messages.OpEnd, Handle: d.handle, Error: fault}, options...)
}

// SetTimer sets or replaces this side's timer, and returns the dialog for more.
func (d Dialog) SetTimer(after time.Duration) Dialog {
	d.ops.Add(messages.Op{Kind: messages.OpTimer, Handle: d.handle, After: fromNow(after)})
	return d
}

// SetTimerAt is [Dialog.SetTimer] for a moment. One that has passed means now.
func (d Dialog) SetTimerAt(moment time.Time) Dialog {
	d.ops.Add(messages.Op{Kind: messages.OpTimer, Handle: d.handle, At: new(moment.UTC())})
	return d
}

// CancelTimer withdraws this side's timer, even if it has just fired.
func (d Dialog) CancelTimer() {
	d.ops.Add(messages.Op{Kind: messages.OpTimer, Handle: d.handle, Cancel: true})
}

// Move takes this side, with its waiting messages, to another group of the service.
func (d Dialog) Move(group string) {
	d.ops.Add(messages.Op{Kind: messages.OpMove, Handle: d.handle, Group: group})
}
