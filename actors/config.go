package actors

import (
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/parley/parley/actors/internal/host/memory"
	"github.com/parley/parley/persistence/embedded"
)

// Config describes a broker. Only DataDir is needed.
type Config struct {
	// DataDir holds all that the broker stores. It is made if absent, and locked while in use.
	DataDir string
	// Broker is its name in subjects, by default "main".
	Broker string

	// Listen is HOST:PORT for clients, by default 127.0.0.1:4222. Port 0 picks a free one. An
	// address that others can reach needs a NATSConfig that asks for credentials.
	Listen string
	// NATSConfig is the path of a configuration file for the clients' NATS server.
	NATSConfig string
	// Account is the one, of several in NATSConfig, in which the broker serves.
	Account string
	// NATS, if set, is a connection to a NATS of your own, on which the broker serves in place of
	// starting one. It should reconnect without limit. Stop leaves it open.
	NATS *nats.Conn

	// Cluster, if set, makes this process one node of three, which replicate the journal.
	Cluster *Cluster
	// Journal, if set, keeps the journal on a JetStream of your own. Any number of processes may
	// share it: one leads, and the others stand by.
	Journal *OutsideJournal
	// Restore is the path of a backup from which a journal that does not exist yet is made. Once
	// this data directory has seen a journal, it is not used.
	Restore string

	// History is how far back the journal is kept for replay, by default 7 days, and HistoryBytes
	// the room that it may take, by default 4 GiB. What live state needs is kept regardless.
	History      time.Duration
	HistoryBytes uint64
	// MaxMemoryBytes sizes the caches and buffers. State beyond them is on disk. It defaults to a
	// quarter of the memory of the machine or container, and at most 2 GiB. Less than 32 MiB is raised
	// to that. See also [Config.ProcessBytes].
	MaxMemoryBytes uint64
	// MinFreeBytes is the free disk below which new work is refused, by default 1 GiB or, if that
	// is less, a tenth of the disk.
	MinFreeBytes uint64

	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the host's, whose leaps are believed only once they have lasted. Another is
	// believed as it is.
	Clock Clock

	// forked turns sources, sinks and routes off, and has locks and waits go by real time.
	forked bool
	// memory is MaxMemoryBytes, shared out.
	memory memory.Shares
	tuning
}

// Cluster joins a node to the others.
type Cluster = embedded.Cluster

// OutsideJournal is a JetStream of your own that holds the journal. Its servers must be 2.15 or
// later, with sync_interval always and a max_payload of 32 MB or more.
type OutsideJournal struct {
	// Conn is in an account that the broker's clients cannot reach. It should reconnect without limit.
	Conn *nats.Conn
	// Domain or APIPrefix, if set, names a JetStream other than that of Conn's own server and account.
	Domain, APIPrefix string
	// System is in the system account of the servers that hold the journal, to check their settings.
	// It is used only during the start.
	System *nats.Conn
	// Replicas is for a journal that has yet to be made: by default 3 on a cluster, else 1.
	Replicas int
	// Node names this process, by default after its host and process id.
	Node string
	// RiskUnsynced starts although the servers cannot be checked. If they do not fsync every write,
	// a power cut loses commits that were acknowledged.
	RiskUnsynced bool
	// RiskOpen starts although the clients' account can reach the journal, and so read, change or delete it.
	RiskOpen bool
}

// ProcessBytes returns the resident size within which a process can run this broker. The broker leaves
// Go's collector alone, so a program that wants to keep to it sets GOMEMLIMIT, somewhat lower.
func (c *Config) ProcessBytes() uint64 { return memory.Share(c.MaxMemoryBytes).ProcessBytes() }
