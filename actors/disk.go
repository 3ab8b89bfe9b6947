package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/persistence"
)

// freeDisk returns the room that the journal has left.
func (b *Broker) freeDisk(ctx context.Context) (bytes uint64, known bool) {
	if b.config.Journal != nil {
		return b.accountRoom(ctx)
	}
	if b.node != nil {
		return b.node.majorityRoom()
	}
	own := b.ownFreeDisk()
	if own == nil {
		return 0, false
	}
	return *own, true
}

// storeDisk returns the size of the state's store and, if the journal is outside, the room that it has left.
func (b *Broker) storeDisk() (bytes uint64, apart keeper.Disk) {
	if local := b.state.Load(); local != nil {
		bytes = uint64(local.store.Figures().DiskBytes)
	}
	if b.config.Journal != nil {
		apart = b.localDisk()
	}
	return bytes, apart
}

// localDisk returns the room in the data directory.
func (b *Broker) localDisk() keeper.Disk {
	usage, err := disk.Usage(b.dir.Path())
	if err != nil {
		return keeper.Disk{}
	}
	local := keeper.Disk{Free: usage.Free, MinFree: b.minFree, Known: true}
	if b.config.Journal != nil {
		// There minFree is about the journal's account.
		local.MinFree = min(messages.DefaultMinFreeBytes, usage.Total/10)
	}
	return local
}

func (b *Broker) ownFreeDisk() *uint64 {
	usage, err := disk.Usage(b.dir.Path())
	if err != nil || b.config.Journal != nil {
		return nil
	}
	return &usage.Free
}

// blameDisk names the cause of a failed append that the journal's server does not pass on.
func (b *Broker) blameDisk(err error) error {
	if !errors.Is(err, persistence.ErrOutcomeUnknown) {
		return err
	}
	if b.config.Journal != nil {
		return blameAccount(err, b.streams.Replicas)
	}
	// A cluster's nodes each tell of their own disk, and need no restart.
	if free := b.ownFreeDisk(); b.node == nil && free != nil && *free < messages.MaxEntryBytes {
		return fmt.Errorf("the disk is full at %s: make room and start it again; nothing acknowledged is lost: %w", b.dir.Path(), err)
	}
	return err
}
