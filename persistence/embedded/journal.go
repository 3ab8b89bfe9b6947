package embedded

import (
	"errors"
	"log/slog"

	"github.com/nats-io/nats-server/v2/server"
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
	return start(JournalFolder, journalOptions(), dir, log)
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
