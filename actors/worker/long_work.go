package worker

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Continue is for work that takes several commits. The turn's commit consumes only this many of the
// delivery's messages, and the reader takes the same group again at once, with up to two messages or
// [MaxMessages]. Those that are left count no attempt, and bring the group back if the worker dies.
//
// A handler that calls it reads the messages from [Tx.Delivery], and not through [Tx.Messages].
func (tx *Tx) Continue(consumed int) {
	if tx.taken > 0 || consumed < 0 || consumed >= len(tx.Delivery.Messages) {
		tx.fail(fmt.Errorf("Continue(%d) must leave one of the %d messages, and does not go with Messages",
			consumed, len(tx.Delivery.Messages)))
		return
	}
	tx.continuesAt = &consumed
}

// Continued reports whether the delivery came with the commit of a turn that called [Tx.Continue]. If
// so, no other turn has had the group in between.
func (tx *Tx) Continued() bool { return tx.continued }

// finishMessages does what is owed to the messages that the commit consumes.
func (tx *Tx) finishMessages() {
	switch {
	case tx.continuesAt != nil:
		tx.finishUpTo(*tx.continuesAt)
		tx.passTraceOn(0)
	case tx.taken > 0:
		tx.finishUpTo(tx.taken)
	default:
		tx.finishUpTo(len(tx.Delivery.Messages))
	}
}

// receiveAfter returns the receive that goes with a turn's commit.
func (r *reader) receiveAfter(tx *Tx) *messages.Receive {
	if tx.continuesAt == nil {
		return r.nextReceive()
	}
	same := *r.nextReceive()
	same.Group = tx.Group()
	// The second tells the handler that something waits behind the message that it has left.
	same.Max = new(max(2, r.maxMessages))
	same.OneIfRated = true
	return &same
}

// Try calls work and, if that fails, takes back the operations that it has added. The commit still
// holds only if the keys that it read are unchanged, since its failure may rest on them.
func (tx *Tx) Try(work func() error) error {
	if err := tx.failure(); err != nil {
		return err
	}
	before := len(tx.ops())
	err := work()
	if err == nil {
		return nil
	}
	var guards []messages.Op
	for _, op := range tx.ops()[before:] {
		if tx.guardsRead(&op) {
			guard := messages.StateCommand{
				Command: messages.GetTTL, Key: op.Key, Global: op.Global, IfVersion: op.IfVersion, IfValue: op.IfValue,
			}
			guards = append(guards, messages.Op{Kind: messages.OpState, StateCommand: guard})
		}
	}
	tx.Truncate(before)
	tx.changes = nil
	for _, guard := range guards {
		tx.Add(guard)
	}
	return err
}

// guardsRead reports whether an operation carries the condition that stands for a read of the turn's.
func (tx *Tx) guardsRead(op *messages.Op) bool {
	return op.Kind == messages.OpState && slices.ContainsFunc(tx.reads, func(read Read) bool {
		sameVersion := op.IfVersion != nil && *op.IfVersion == read.Version
		sameValue := op.IfValue != nil && slices.Equal(op.IfValue, read.Value)
		return read.Key == op.Key && read.Global == op.Global && (sameVersion || sameValue)
	})
}

// Limits returns the sizes that the turn's commit must keep to. In a [Rerun] they are the built-in server's.
func (tx *Tx) Limits() messages.Limits { return tx.env.outside.limits() }

func (r *reader) limits() messages.Limits { return r.client.Limits() }

func (recorded) limits() messages.Limits {
	return messages.Limits{PayloadBytes: messages.EmbeddedMaxPayloadBytes}
}

// Records yields the group's records from a number on, without those that the turn has appended. It
// asks the broker for a page at a time, and stops after an error. See [client.Ops.Append].
func (tx *Tx) Records(ctx context.Context, from uint64) iter.Seq2[messages.Record, error] {
	return func(yield func(messages.Record, error) bool) {
		next := from
		more := from < tx.Delivery.NextRecord
		for more {
			page, err := tx.env.outside.records(ctx, &tx.Delivery, next)
			if err != nil {
				yield(messages.Record{}, fmt.Errorf("read the group's records: %w", err))
				return
			}
			for _, record := range page.Records {
				if !yield(record, nil) {
					return
				}
				next = record.Number + 1
			}
			more = page.MoreRecords
		}
	}
}

func (r *reader) records(ctx context.Context, held *messages.Delivery, from uint64) (messages.Delivery, error) {
	return lookAtHeld(ctx, r.client, held, messages.Receive{RecordsFrom: &from, LockFor: r.next.LockFor})
}

// lookAtHeld asks about a group that a transaction holds, and takes no more of its messages.
func lookAtHeld(
	ctx context.Context, through *client.Client, held *messages.Delivery, request messages.Receive,
) (messages.Delivery, error) {
	request.Tx = held.Tx
	request.Group = held.Group
	request.Max = new(0)
	listed, err := through.Receive(ctx, request)
	switch {
	case err != nil:
		return messages.Delivery{}, err
	case len(listed) == 0:
		return messages.Delivery{}, messages.LockLost.Errorf("group %s is gone", messages.Quote(held.Group))
	}
	return listed[0], nil
}

// records takes them from the recorded delivery.
func (recorded) records(_ context.Context, held *messages.Delivery, from uint64) (messages.Delivery, error) {
	if held.Records == nil || held.MoreRecords {
		return messages.Delivery{}, fmt.Errorf(`%w; add them to the delivery's "records"`, ErrNotRecorded)
	}
	isEarlier := func(record messages.Record) bool { return record.Number < from }
	return messages.Delivery{Records: slices.DeleteFunc(slices.Clone(held.Records), isEarlier)}, nil
}
