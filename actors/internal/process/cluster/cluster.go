// Package cluster looks after a node's replica of the journal: it has the node admitted by the others,
// watches its stores and its disk, and starts them again when they have failed.
package cluster

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/parley/parley/actors/internal/edge/peers"
	"github.com/parley/parley/actors/internal/host/background"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/journal"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const (
	// AskTimeout bounds a question that a cluster drops while it elects.
	AskTimeout = 500 * time.Millisecond
	// HealthInterval is how often a node looks at its stores and its disk.
	HealthInterval = 500 * time.Millisecond
)

// Config holds the parts of a member.
type Config struct {
	// Node is this node's name, and Roster what its data directory knows of the cluster.
	Node   string
	Roster embedded.Roster
	// ClientsServer is nil on an outside NATS.
	ClientsServer *embedded.Server
	Journal       *journal.Link
	Peers         *peers.Peers
	Dir           *embedded.Directory
	Disk          *diskspace.Gauge
	Logger        *slog.Logger
}

// Member is a node, as the holder of a replica. It is safe for concurrent use. A node whose journal is
// outside holds none: it neither joins nor starts the upkeep, and is always fit to lead.
type Member struct {
	config Config
	// visiting is set until the node has been admitted.
	visiting atomic.Bool
	roster   atomic.Pointer[embedded.Roster]
	replicas atomic.Pointer[[]persistence.Replica]
	// failure is nil while its stores work.
	failure atomic.Pointer[error]
	// caughtUp is set once its replica has been current since it was started.
	caughtUp atomic.Bool
}

// NewMember returns one that has yet to join.
func NewMember(config Config) *Member {
	m := &Member{config: config}
	m.roster.Store(&config.Roster)
	m.visiting.Store(config.Journal.IsClustered())
	return m
}

// StartUpkeep looks after the stores, the replicas and the roster of a node that has joined.
func (m *Member) StartUpkeep(ctx context.Context) (stop func()) {
	return background.Spawn(ctx, m.tendStores, m.watchReplicas, m.forgetStrangers)
}

// servers returns those of this node, the journal's first.
func (m *Member) servers() []*embedded.Server {
	if m.config.ClientsServer == nil {
		return []*embedded.Server{m.config.Journal.Server()}
	}
	return []*embedded.Server{m.config.Journal.Server(), m.config.ClientsServer}
}
