// Package diskspace measures the data directory's disk, and says who may take how much of it.
package diskspace

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/actors/internal/storage/keeper"
	"github.com/parley/parley/messages"
)

const (
	// RetryPause is the time between attempts to load a state whose store found the disk full.
	RetryPause = 2 * time.Second
	// fullBytes is the free space below which a disk counts as full, whether or not a write has failed yet.
	fullBytes = 1 << 20
	// smallDiskShare divides a small disk's size to give the space that is kept free.
	smallDiskShare = 10
)

// Gauge measures one disk.
type Gauge struct {
	// Path is the data directory's.
	Path string
	// JournalOutside is set if the journal is not on this disk.
	JournalOutside bool
	// MinFreeSetting, if set, takes the place of the default for [Gauge.MinFree].
	MinFreeSetting uint64

	// minFree is set while a node's heartbeats already run, if the journal is outside.
	minFree atomic.Uint64
}

func defaultMinFree(totalBytes uint64) uint64 {
	return min(messages.DefaultMinFreeBytes, totalBytes/smallDiskShare)
}

// Measure sets MinFree for a journal on this disk.
func (g *Gauge) Measure(ctx context.Context) error {
	usage, err := disk.UsageWithContext(ctx, g.Path)
	if err != nil {
		return fmt.Errorf("measure the data directory's disk: %w", err)
	}
	g.SetCapacity(usage.Total)
	return nil
}

// SetCapacity sets MinFree by the size of what holds the journal. It is called before the process first leads.
func (g *Gauge) SetCapacity(totalBytes uint64) {
	g.minFree.Store(cmp.Or(g.MinFreeSetting, defaultMinFree(totalBytes)))
}

// MinFree returns the space left for the journal below which new work is refused.
func (g *Gauge) MinFree() uint64 { return g.minFree.Load() }

// Local returns the space in the data directory.
func (g *Gauge) Local() keeper.Disk {
	usage, err := disk.Usage(g.Path)
	if err != nil {
		return keeper.Disk{}
	}
	local := keeper.Disk{Free: usage.Free, MinFree: g.MinFree(), Known: true}
	if g.JournalOutside {
		// There minFree is about the journal's account.
		local.MinFree = defaultMinFree(usage.Total)
	}
	return local
}

// FreeForJournal returns nil if the journal is not on this disk, or if that cannot be measured.
func (g *Gauge) FreeForJournal() *uint64 {
	usage, err := disk.Usage(g.Path)
	if err != nil || g.JournalOutside {
		return nil
	}
	return &usage.Free
}

// IsFull reports whether the journal is on this disk, and has no space left.
func (g *Gauge) IsFull() bool {
	free := g.FreeForJournal()
	return free != nil && *free < fullBytes
}

// FitsStore reports whether the state's store may grow by so much. It leaves a little for the journal.
func (g *Gauge) FitsStore(bytes int) bool {
	usage, err := disk.Usage(g.Path)
	return err != nil || usage.Free > uint64(bytes)+fullBytes
}

// FitsSpool stops a spool short of the free space at which the broker would refuse its posts.
// The reserve is what the journal keeps for snapshots.
func (g *Gauge) FitsSpool(reserve uint64) bool {
	local := g.Local()
	kept := local.MinFree + local.MinFree/2
	if !g.JournalOutside {
		kept += reserve
	}
	// If the space is not known, the write will tell.
	return !local.Known || local.Free > kept
}

// FitsScratch stops copies of past states well before the broker would refuse work.
func (g *Gauge) FitsScratch(reserve uint64) bool {
	usage, err := disk.Usage(g.Path)
	return err != nil || usage.Free > 2*g.MinFree()+reserve
}
