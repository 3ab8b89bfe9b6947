package actors

import (
	"context"
	"sync/atomic"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
)

// spoolFolder, in the data directory, holds the posts that wait to be stored.
const spoolFolder = "spool"

// clientsWatch is what looks after the clients' NATS for as long as the process runs.
type clientsWatch struct {
	lookout *gateway.Lookout
	// permissions is nil on the built-in NATS.
	permissions *gateway.Permissions
	// peers is nil until a node has joined the others.
	peers atomic.Pointer[peers.Peers]
}

// denial tells which right the broker lacks there, if any.
func (w *clientsWatch) denial() error { return w.permissions.Err() }

func (b *Broker) watchPermissions() error {
	permissions, stop, err := gateway.WatchPermissions(b.conn, b.config.Broker, b.config.Logger)
	if err != nil {
		return err
	}
	b.watch.permissions = permissions
	b.closers.call(stop)
	return nil
}

func (b *Broker) startLookout() error {
	lookout, err := gateway.NewLookout(gateway.LookoutConfig{
		Conn: b.conn, Broker: b.config.Broker, Dir: b.dir.Path(spoolFolder), Shared: b.config.shared(),
	})
	if err != nil {
		return err
	}
	b.watch.lookout = lookout
	b.closers.call(lookout.Stop)
	if b.config.shared() {
		b.closers.call(background.Spawn(context.Background(), func(ctx context.Context) {
			background.Every(ctx, peers.BeatInterval, b.watch.lookForLeader)
		}))
	}
	return nil
}

func (w *clientsWatch) lookForLeader() {
	others := w.peers.Load()
	if others == nil {
		return
	}
	if leader, found := others.Leader(0); found {
		w.lookout.SeeLeader(leader.Epoch)
	}
}
