package parleytest

import (
	"context"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// Do commits operations under a name.
func (b *Broker) Do(name string, build func(*client.Ops)) messages.Reply {
	b.t.Helper()
	return must(b, func(ctx context.Context) (messages.Reply, error) { return b.Client(name).Do(ctx, build) })
}

// Post sends a service or a topic a one-way message, from the name "test".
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

// State returns the state of a group as of its last commit, or the zero value if it has none.
func State[S any](b *Broker, service, group string) S {
	b.t.Helper()
	return must(b, func(ctx context.Context) (S, error) {
		stored, _, err := client.StatesOf[S](b.Reader(service)).Get(ctx, group)
		return stored.State, err
	})
}
