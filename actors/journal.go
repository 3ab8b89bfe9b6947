package actors

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/actors/internal/core/table"
	"github.com/parley/parley/actors/internal/storage/index"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

const clusterReplicas = 3

// connectJournal reaches the JetStream that holds the journal, which may not be ready yet.
func (b *Broker) connectJournal(ctx context.Context) (err error) {
	config := &b.config
	b.streams = persistence.Config{Broker: config.Broker, MarkFile: b.dir.MarkFile(), Logger: config.Logger}
	if config.Journal != nil {
		return b.connectOutside(ctx)
	}
	var server *embedded.Server
	if config.Cluster == nil {
		server, err = embedded.StartJournal(b.dir, config.Logger)
	} else {
		b.streams.Replicas = clusterReplicas
		server, err = embedded.StartJournalNode(b.dir, config.Cluster, config.Broker, config.memory.Node, config.Logger)
	}
	if err != nil {
		return err
	}
	b.journalServer = server
	b.closers.call(server.Stop)
	usage, err := disk.UsageWithContext(ctx, b.dir.Path())
	if err != nil {
		return fmt.Errorf("measure the data directory's disk: %w", err)
	}
	b.setMinFree(usage.Total)
	b.streams.JetStream, err = server.JetStream()
	return err
}

func (b *Broker) setMinFree(totalBytes uint64) {
	const smallDiskShare = 10
	b.minFree = cmp.Or(b.config.MinFreeBytes, min(messages.DefaultMinFreeBytes, totalBytes/smallDiskShare))
}

func (b *Broker) openJournal(ctx context.Context) error {
	open := b.restoreAndOpen
	if b.config.Journal != nil {
		open = b.openOutside
	}
	journal, err := open(ctx)
	if err == nil {
		journal.Tail = index.StoredTail(b.storedRows)
		b.journal.Store(journal)
	}
	return err
}

func (b *Broker) restoreAndOpen(ctx context.Context) (*persistence.Journal, error) {
	if _, err := os.Stat(b.dir.MarkFile()); err != nil && b.config.Restore != "" {
		if err := b.restore(ctx); err != nil {
			return nil, fmt.Errorf("restore %s: %w", b.config.Restore, err)
		}
	}
	return persistence.Open(ctx, b.streams)
}

// storedRows returns the store of the state, or nil while that is being loaded.
func (b *Broker) storedRows() table.Reader {
	if local := b.state.Load(); local != nil {
		return local.store
	}
	return nil
}
