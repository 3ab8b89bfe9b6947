package embedded

import (
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// JournalFolder is where in a data directory the journal's server stores.
	JournalFolder = "journal"
	// journalMaxPayloadBytes has room for the largest record read back in base64.
	journalMaxPayloadBytes = 64 << 20
	journalMaxPendingBytes = 4 * journalMaxPayloadBytes
	// journalMaxStoreBytes leaves the limit to the disk. By default NATS takes a
	// share of what was free at its start, and misses space that is freed later.
	journalMaxStoreBytes = 1 << 60
)

// StartJournal starts the private server for the journal, in the folder journal
// of dir. It has no port: [Server.Connect] is the only way in. A nil log means
// [slog.Default].
func StartJournal(dir *Directory, log *slog.Logger) (*Server, error) {
	s, err := start(JournalFolder, journalOptions(), dir, log)
	if err != nil {
		return nil, err
	}
	return s.startUpkeep()
}

// InspectJournal is like [StartJournal], for a reader of all history. It erases nothing.
func InspectJournal(dir *Directory, log *slog.Logger) (*Server, error) {
	if err := guardBlocks(dir.Path(JournalFolder), math.MaxInt); err != nil {
		return nil, err
	}
	return start(JournalFolder, journalOptions(), dir, log)
}

// startUpkeep has a journal's server that has started erase what is trimmed, and on a cluster check its
// blocks for the other nodes. If that fails, it stops the server.
func (s *Server) startUpkeep() (*Server, error) {
	if s.options.Cluster.Port != 0 {
		if err := s.files.joinGuards(); err != nil {
			s.Stop()
			return nil, err
		}
	}
	s.files.erasing = true
	s.upkeep.repeat(upkeepInterval, "trimmed history is still on the disk", s.files.eraser.eraseTrimmed)
	return s, nil
}

// NodeMemory bounds what a node's server holds for the other nodes. A zero leaves NATS's default.
type NodeMemory struct {
	// CatchUpBytes is what it may have on its way to nodes that are catching up.
	CatchUpBytes int
	// BlockLifetime is how long it keeps a block that a standby has read.
	BlockLifetime time.Duration
	// LinkPatience is how long a link may take nothing before it is cut. Until then, all that a frozen
	// node is sent stays here, whatever max_pending is.
	LinkPatience time.Duration
}

// StartJournalNode is like [StartJournal], as one node of a cluster for the broker with a name.
// It is a visitor, which stores nothing, until [Server.Relaunch].
func StartJournalNode(
	dir *Directory, cluster *Cluster, broker string, memory NodeMemory, log *slog.Logger,
) (*Server, error) {
	options := journalOptions()
	if err := cluster.join(options, "parley-journal-"+broker, 0); err != nil {
		return nil, err
	}
	options.JetStreamMaxCatchup = int64(memory.CatchUpBytes)
	options.Cluster.WriteDeadline = memory.LinkPatience
	// NATS makes no links until it listens for clients, so it does, and has no user for them.
	owner := newOwner(nil)
	options.DontListen = false
	options.Host = loopback
	options.Port = server.RANDOM_PORT
	options.Users = []*server.User{owner}
	options.Cluster.NoAdvertise = true
	started, err := startVisitor(JournalFolder, options, dir, log)
	if err != nil {
		return nil, err
	}
	started.credentials = nats.UserInfo(owner.Username, owner.Password)
	if memory.BlockLifetime != 0 {
		started.expireBlocksAfter(memory.BlockLifetime)
	}
	return started.startUpkeep()
}

// FillJournal runs fill on the journal's server with fsync off, and then syncs all its files. That
// spares a copy one fsync for each record.
func FillJournal(dir *Directory, log *slog.Logger, fill func(*Server) error) error {
	options := journalOptions()
	options.SyncAlways = false
	s, err := start(JournalFolder, options, dir, log)
	if err != nil {
		return err
	}
	err = fill(s)
	s.Stop()
	return errors.Join(err, SyncTree(dir.Path(JournalFolder)))
}

func journalOptions() *server.Options {
	return &server.Options{
		ServerName:        "parley-journal",
		DontListen:        true,
		SyncAlways:        true,
		MaxPayload:        journalMaxPayloadBytes,
		MaxPending:        journalMaxPendingBytes,
		JetStreamMaxStore: journalMaxStoreBytes,
	}
}
