package leader

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/parley/parley/actors/internal/core/broker"
)

// ErrNotLeading means that this process does not lead its broker.
var ErrNotLeading = errors.New("this process does not lead the broker")

// Current holds the leader of a process, while it has one. The zero value has none. It is safe for concurrent use.
type Current struct{ leader atomic.Pointer[Leader] }

// Load returns nil while the process does not lead.
func (c *Current) Load() *Leader { return c.leader.Load() }

// Require returns [ErrNotLeading] while the process does not lead.
func (c *Current) Require() (*Leader, error) {
	if l := c.Load(); l != nil {
		return l, nil
	}
	return nil, ErrNotLeading
}

// IsBehind reports whether requests come faster than they can even be spooled.
func (c *Current) IsBehind() bool {
	l := c.Load()
	return l != nil && l.gateway.Behind()
}

// Reserve returns the space that the leader, if any, keeps for snapshots.
func (c *Current) Reserve() uint64 {
	if l := c.Load(); l != nil {
		return l.keeper.Reserve()
	}
	return 0
}

// ExcuseLocks keeps an outage of the clients' NATS from costing messages their attempts.
func (c *Current) ExcuseLocks(ctx context.Context) {
	if l := c.Load(); l != nil {
		_ = l.engine.Do(ctx, (*broker.Broker).ExcuseLocks) // A leader that has stopped has no locks.
	}
}
