package actors

import (
	"context"
	"time"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/edge/remote"
	"github.com/parley/parley/actors/internal/edge/spool"
	"github.com/parley/parley/messages"
)

// newGateway returns a term's end of the clients' NATS, which does not listen yet.
func (b *Broker) newGateway(t *term) *gateway.Gateway {
	side := remote.Verbs(b.Journal(), b.limits, t.keeper.Hold)
	side[messages.VerbHandover] = b.handOverWithoutBacklog
	side[messages.VerbTrim] = b.trim
	side[messages.VerbClockAdvance] = b.advanceClock
	side[messages.VerbClockReset] = b.resetClock
	return gateway.New(gateway.Config{
		Conn: b.conn, Broker: b.config.Broker, Limits: b.limits, Logger: b.config.Logger, Stats: &b.stats,
		Side: side, Epoch: uint64(t.writer.Epoch()), Lookout: b.watch.lookout, Permissions: b.watch.permissions,
		Stored: t.writer.Cursor, ReadJournal: b.Journal().Read,
		Spool:       spool.Config{Dir: b.dir.Path(spoolFolder), HasRoom: b.spoolHasRoom},
		UnreadBytes: b.config.memory.Unread, NoCourier: b.config.forked,
	})
}

// isBehind reports whether requests come faster than they can even be spooled.
func (b *Broker) isBehind() bool {
	t := b.term.Load()
	return t != nil && t.gateway.Behind()
}

// spoolHasRoom stops the spool short of the free disk at which the broker would refuse its posts.
func (b *Broker) spoolHasRoom() bool {
	local := b.localDisk()
	kept := local.MinFree + local.MinFree/2
	if t := b.term.Load(); t != nil && b.config.Journal == nil {
		kept += t.keeper.Reserve()
	}
	// If the room is not known, the write will tell.
	return !local.Known || local.Free > kept
}

// handOverWithoutBacklog refuses a handover that would have to wait long for the spool, which only
// this node can store.
func (b *Broker) handOverWithoutBacklog(ctx context.Context, data []byte) ([]byte, *messages.Error) {
	const patience = 2 * time.Second
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if t := b.term.Load(); t != nil && b.node != nil && t.gateway.CatchUp(waiting) != nil {
		return nil, messages.Busy.Errorf("the leader has yet to store %d posts from its spool; hand over after that",
			t.gateway.Spooled())
	}
	return b.handOver(ctx, data)
}
