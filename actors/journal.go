package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/shirou/gopsutil/v4/disk"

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
		server, err = embedded.StartJournalNode(b.dir, config.Cluster, config.Broker, config.Logger)
	}
	if err != nil {
		return err
	}
	b.closers.call(server.Stop)
	usage, err := disk.UsageWithContext(ctx, b.dir.Path())
	if err != nil {
		return fmt.Errorf("measure the data directory's disk: %w", err)
	}
	b.setMinFree(usage.Total)
	b.streams.JetStream, err = server.JetStream()
	return err
}

func (b *Broker) connectOutside(ctx context.Context) (err error) {
	outside := b.config.Journal
	if err := checkOutside(ctx, outside, b.conn); err != nil {
		return err
	}
	if b.streams.JetStream, err = jetstream.New(outside.Conn); err != nil {
		return err
	}
	if b.streams.Replicas = outside.Replicas; outside.Replicas == 0 && outside.Conn.ConnectedClusterName() != "" {
		b.streams.Replicas = clusterReplicas
	}
	account, err := b.streams.JetStream.AccountInfo(ctx)
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return fmt.Errorf("the journal's NATS: %w", err)
	}
	if b.setMinFree(math.MaxUint64); err == nil && account.Limits.MaxStore > 0 {
		b.setMinFree(uint64(account.Limits.MaxStore))
	}
	return nil
}

func (b *Broker) setMinFree(totalBytes uint64) {
	const smallDiskShare = 10
	b.minFree = cmp.Or(b.config.MinFreeBytes, min(messages.DefaultMinFreeBytes, totalBytes/smallDiskShare))
}

func (b *Broker) openJournal(ctx context.Context) error {
	if _, err := os.Stat(b.dir.MarkFile()); err != nil && b.config.Restore != "" {
		if err := b.restore(ctx); err != nil {
			return fmt.Errorf("restore %s: %w", b.config.Restore, err)
		}
	}
	journal, err := persistence.Open(ctx, b.streams)
	if err == nil {
		b.journal.Store(journal)
	}
	return err
}
