// Package journal links a process to its journal: it starts or joins the JetStream that holds that, and
// opens it, from a backup if need be.
package journal

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/cleanup"
	"github.com/parley/parley/actors/internal/process/diskspace"
	"github.com/parley/parley/actors/internal/process/outside"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

// ClusterReplicas is how many copies of the journal a cluster of Parley's nodes keeps.
const ClusterReplicas = 3

// Config tells where the journal is. With neither Cluster nor Outside, it is in the data directory alone.
type Config struct {
	Broker  string
	Cluster *embedded.Cluster
	Outside *outside.Config
	// Restore is the path of a backup from which a journal that does not exist yet is made.
	Restore string
	// ServerMemory is for the server of a cluster's node.
	ServerMemory embedded.NodeMemory
	// Clients is the broker's connection to its clients, who must not reach an outside journal.
	Clients *nats.Conn
	Dir     *embedded.Directory
	Disk    *diskspace.Gauge
	Logger  *slog.Logger
}

// Link is a process's way to its journal. Open belongs to the goroutine that loads the state.
type Link struct {
	config Config
	// Either server or outside is set.
	server      *embedded.Server
	outside     *outside.JetStream
	streams     persistence.Config
	restoration *persistence.Restoration
	// opened is nil until the JetStream has answered.
	opened atomic.Pointer[persistence.Journal]
}

// Connect reaches the JetStream that holds the journal, which may not be ready yet. What it starts is
// stopped by undo, even if it fails.
func Connect(ctx context.Context, config Config, undo *cleanup.Stack) (*Link, error) {
	l := &Link{
		config:  config,
		streams: persistence.Config{Broker: config.Broker, MarkFile: config.Dir.MarkFile(), Logger: config.Logger},
	}
	var err error
	if config.Outside != nil {
		err = l.joinOutside(ctx)
	} else {
		err = l.startServer(ctx, undo)
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Link) joinOutside(ctx context.Context) (err error) {
	l.outside, err = outside.Connect(ctx, l.config.Outside, l.config.Clients)
	if err != nil {
		return err
	}
	l.streams.JetStream = l.outside.API
	return nil
}

func (l *Link) startServer(ctx context.Context, undo *cleanup.Stack) (err error) {
	c := &l.config
	if c.Cluster == nil {
		l.server, err = embedded.StartJournal(c.Dir, c.Logger)
	} else {
		l.streams.Replicas = ClusterReplicas
		l.server, err = embedded.StartJournalNode(c.Dir, c.Cluster, c.Broker, c.ServerMemory, c.Logger)
	}
	if err != nil {
		return err
	}
	undo.PushFunc(l.server.Stop)
	if err := c.Disk.Measure(ctx); err != nil {
		return err
	}
	l.streams.JetStream, err = l.server.JetStream()
	return err
}

// Journal returns nil until Open has succeeded.
func (l *Link) Journal() *persistence.Journal { return l.opened.Load() }

// Reader returns nil until Open has succeeded.
func (l *Link) Reader() *persistence.Reader {
	if journal := l.opened.Load(); journal != nil {
		return journal.Reader
	}
	return nil
}

// Server returns the journal's built-in server, or nil if the journal is outside.
func (l *Link) Server() *embedded.Server { return l.server }

// IsOutside reports whether the journal is on a JetStream of the user's own.
func (l *Link) IsOutside() bool { return l.outside != nil }

// IsClustered reports whether the journal is on a cluster of Parley's nodes.
func (l *Link) IsClustered() bool { return l.config.Cluster != nil }

// IsReplicated reports whether the journal has more than one copy.
func (l *Link) IsReplicated() bool { return l.streams.Replicas > 1 }

// Conn returns the connection to the journal, on which nodes also hear each other.
func (l *Link) Conn() *nats.Conn { return l.streams.JetStream.Conn() }

// Locate tells which servers hold the journal.
func (l *Link) Locate(ctx context.Context) (persistence.Placement, error) {
	return persistence.Locate(ctx, l.streams)
}
