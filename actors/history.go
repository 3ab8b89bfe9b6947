package actors

import (
	"github.com/shirou/gopsutil/v4/disk"

	"github.com/parley/parley/actors/replay"
	"github.com/parley/parley/persistence/embedded"
)

// HistoryRoom returns what a [replay.History] in the broker's process may take: its share of
// [Config.MaxMemoryBytes], and the data directory's disk for as long as the broker has enough of that.
func (b *Broker) HistoryRoom() replay.Room {
	return replay.Room{
		MemoryBytes: b.config.memory.Past,
		Dir:         b.dir.Path(embedded.ScratchFolder),
		HasDisk: func() bool {
			usage, err := disk.Usage(b.dir.Path())
			// It stops well before the broker would refuse work.
			kept := 2 * b.minFree
			if t := b.term.Load(); t != nil {
				kept += t.keeper.Reserve()
			}
			return err != nil || usage.Free > kept
		},
	}
}
