package clients

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/host/cleanup"
	"github.com/parley/parley/messages"
)

// Limits returns those of the server that the broker is on.
func (n *NATS) Limits() messages.Limits {
	return messages.Limits{PayloadBytes: int(min(n.maxPayload.Load(), messages.MaxEntryBytes))}
}

// followConnection keeps the limits to those of the server, which may come back with another max_payload.
func (n *NATS) followConnection() (stop func()) {
	changes := n.conn.StatusChanged(nats.RECONNECTING, nats.CONNECTED, nats.CLOSED)
	n.maxPayload.Store(n.conn.MaxPayload())
	return background.Spawn(context.Background(), func(ctx context.Context) {
		defer n.conn.RemoveStatusListener(changes)
		for {
			select {
			case <-changes:
			case <-ctx.Done():
				return
			}
			n.maxPayload.Store(n.conn.MaxPayload())
			n.config.ConnectionChanged(ctx)
		}
	})
}

// Permissions returns what tells which right the broker lacks on an outside NATS.
func (n *NATS) Permissions() *gateway.Permissions { return n.permissions }

// Lookout returns what counts the posts that come while no process leads.
func (n *NATS) Lookout() *gateway.Lookout { return n.lookout }

func (n *NATS) startLookout(undo *cleanup.Stack) (err error) {
	n.lookout, err = gateway.NewLookout(gateway.LookoutConfig{
		Conn: n.conn, Broker: n.config.Broker, Dir: n.SpoolDir(), Shared: n.config.Shared,
	})
	if err != nil {
		return err
	}
	undo.PushFunc(n.lookout.Stop)
	if n.config.Shared {
		undo.PushFunc(background.Spawn(context.Background(), func(ctx context.Context) {
			background.Every(ctx, peers.BeatInterval, n.lookForLeader)
		}))
	}
	return nil
}

// WatchLeader has the lookout told, from now on, when one of the other nodes leads.
func (n *NATS) WatchLeader(others *peers.Peers) { n.peers.Store(others) }

func (n *NATS) lookForLeader() {
	others := n.peers.Load()
	if others == nil {
		return
	}
	if leader, found := others.Leader(0); found {
		n.lookout.SeeLeader(leader.Epoch)
	}
}
