package parleytest

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Do commits operations under a name.
func (b *Broker) Do(name string, build func(*client.Ops)) messages.Reply {
	b.t.Helper()
	return must(b, func(ctx context.Context) (messages.Reply, error) { return b.Client(name).Do(ctx, build) })
}

// Post sends a service a one-way message, from the name "test".
func (b *Broker) Post(to string, content client.Content, options ...client.OpOption) {
	b.t.Helper()
	b.Do("test", func(ops *client.Ops) { ops.Post(to, content, options...) })
}

// Receive consumes and returns all the messages that are ready for a service. As a worker does, it
// ends the dialogs that the other side has ended.
func (b *Broker) Receive(service string) (received []messages.Message) {
	b.t.Helper()
	b.Drain(Workers{service: worker.HandlerFunc(func(_ context.Context, tx *worker.Tx) error {
		received = append(received, tx.Delivery.Messages...)
		return nil
	})})
	return received
}

// Status returns the counts of a service's queue, such as Depth, Parked and DeadLetters.
func (b *Broker) Status(service string) messages.ServiceStatus {
	b.t.Helper()
	return must(b, func(ctx context.Context) (messages.ServiceStatus, error) {
		status, err := b.admin.Status(ctx, messages.StatusQuery{Service: service})
		if err != nil {
			return messages.ServiceStatus{}, err
		}
		return status.Services[0], nil
	})
}

// State returns the state of a group, or the zero value if it has none. No turn may hold the group.
func State[S any](b *Broker, service, group string) S {
	b.t.Helper()
	return must(b, func(ctx context.Context) (state S, _ error) {
		c := b.Client(service)
		held, err := c.Receive(ctx, messages.Receive{Group: group, Max: new(0)})
		if err != nil {
			return state, err
		}
		if len(held) == 0 {
			return state, fmt.Errorf("group %q of service %q is locked or gone", group, service)
		}
		if err := c.Rollback(ctx, messages.Rollback{Tx: held[0].Tx, Release: true}); err != nil || held[0].Version == 0 {
			return state, err
		}
		err = json.Unmarshal(held[0].State, &state)
		return state, err
	})
}
