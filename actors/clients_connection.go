package actors

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/core/broker"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/messages"
)

func (b *Broker) limits() messages.Limits {
	return messages.Limits{PayloadBytes: int(min(b.maxPayload.Load(), messages.MaxEntryBytes))}
}

// followConnection keeps the limits to those of the server that the broker is on, which may come back
// with another max_payload, and keeps an outage from costing messages their attempts.
func (b *Broker) followConnection() (stop func()) {
	changes := b.conn.StatusChanged(nats.RECONNECTING, nats.CONNECTED, nats.CLOSED)
	b.maxPayload.Store(b.conn.MaxPayload())
	return background.Spawn(context.Background(), func(ctx context.Context) {
		defer b.conn.RemoveStatusListener(changes)
		for {
			select {
			case <-changes:
			case <-ctx.Done():
				return
			}
			b.maxPayload.Store(b.conn.MaxPayload())
			if t := b.term.Load(); t != nil {
				_ = t.engine.Do(ctx, (*broker.Broker).ExcuseLocks) // A term that has ended has no locks.
			}
		}
	})
}
