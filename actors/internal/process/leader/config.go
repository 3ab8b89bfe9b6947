// Package leader is all that runs while a process leads: the journal's writer, the engine, the gateway,
// the keeper and the relays, and the admin verbs that run beside them. It does not decide when to lead.
package leader

import (
	"context"
	"log/slog"
	"time"

	"github.com/parley/parley/actors/internal/edge/gateway"
	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/process/clients"
	"github.com/parley/parley/actors/internal/process/clock"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/erasure"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/actors/internal/process/localstate"
	"github.com/parley/parley/messages"
)

// Config holds the parts of a process that its leaders use, and that outlive each of them.
type Config struct {
	Broker string
	// History and HistoryBytes bound the journal that is kept for replay.
	History      time.Duration
	HistoryBytes uint64
	Memory       memory.Shares
	// Forked turns sources, sinks and routes off, and has locks and waits go by real time.
	Forked bool
	// AdvanceClock is nil unless the clock is a manual one.
	AdvanceClock func(time.Duration)

	Clock   *clock.Clock
	Clients *clients.NATS
	Journal *journal.Link
	State   *localstate.Holder
	Disk    *diskspace.Gauge
	Eraser  *erasure.Eraser
	Stats   *gateway.Stats
	Logger  *slog.Logger
	// Current is where a leader is found while it runs.
	Current *Current
}

// Nodes is what a leader needs of the processes that share its journal.
type Nodes interface {
	// PassLead returns when the node with a name leads or, if that is empty, any other than this one.
	PassLead(ctx context.Context, from *Leader, name string) (*messages.HandedOver, *messages.Error)
	// EraseEverywhere has all nodes erase at once, and returns the places that they could not reach.
	EraseEverywhere(ctx context.Context, request peers.Erasure, nodes []messages.Node) []messages.Unreached
	// MajorityFreeSpace returns the free disk that a majority of a cluster's replicas have.
	MajorityFreeSpace() (bytes uint64, known bool)
}
