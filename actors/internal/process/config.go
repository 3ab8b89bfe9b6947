package process

import (
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/actors/internal/process/outside"
	"github.com/parley/parley/actors/internal/storage/engine"
	"github.com/parley/parley/persistence/embedded"
)

// Config is an actors.Config that has been checked and given its defaults. That explains most of the fields.
type Config struct {
	DataDir, Broker string

	Listen, NATSConfig, Account string
	NATS                        *nats.Conn

	Cluster *embedded.Cluster
	Outside *outside.Config
	// Node names the process, if it shares its journal.
	Node    string
	Restore string

	History      time.Duration
	HistoryBytes uint64
	MinFreeBytes uint64
	Memory       memory.Shares
	// RowCacheBytes bounds the rows in memory, unless it is 0.
	RowCacheBytes int

	Logger *slog.Logger
	Clock  engine.Clock
	// AdvanceClock is nil unless the clock is a manual one.
	AdvanceClock func(time.Duration)
	// Forked is set for a scratch broker that was made from another's history.
	Forked bool
}

// shared reports whether another process may lead.
func (c *Config) shared() bool { return c.Cluster != nil || c.Outside != nil }

func (c *Config) layout() embedded.Layout {
	layout := embedded.Layout{Broker: c.Broker, Outside: c.Outside != nil}
	if c.Cluster != nil {
		layout.Node = c.Cluster.Node
	}
	return layout
}
