package embedded

import (
	"log/slog"

	"github.com/nats-io/nats-server/v2/server"
)

const (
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
	return start("journal", &server.Options{
		ServerName:        "parley-journal",
		DontListen:        true,
		MaxPayload:        journalMaxPayloadBytes,
		MaxPending:        journalMaxPendingBytes,
		JetStreamMaxStore: journalMaxStoreBytes,
	}, dir, log)
}
