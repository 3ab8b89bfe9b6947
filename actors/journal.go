package actors

import (
	"cmp"
	"context"
	"fmt"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
	"github.com/parley/parley/persistence/embedded"
)

func (b *Broker) openJournal(ctx context.Context) error {
	server, err := embedded.StartJournal(b.dir, b.config.Logger)
	if err != nil {
		return err
	}
	b.closers.call(server.Stop)
	streams, err := server.JetStream()
	if err != nil {
		return err
	}
	usage, err := disk.UsageWithContext(ctx, b.dir.Path())
	if err != nil {
		return fmt.Errorf("measure the data directory's disk: %w", err)
	}
	const smallDiskShare = 10
	b.config.MinFreeBytes = cmp.Or(b.config.MinFreeBytes, min(messages.DefaultMinFreeBytes, usage.Total/smallDiskShare))
	b.journal, err = persistence.Open(ctx, persistence.Config{JetStream: streams, Broker: b.config.Broker, MarkFile: b.dir.MarkFile(), Logger: b.config.Logger})
	return err
}

func (b *Broker) freeDisk(ctx context.Context) (bytes uint64, known bool) {
	usage, err := disk.UsageWithContext(ctx, b.dir.Path())
	if err != nil {
		return 0, false
	}
	return usage.Free, true
}
