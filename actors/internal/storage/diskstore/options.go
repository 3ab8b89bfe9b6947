package diskstore

import (
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	// Small files keep each compaction short, and its need of free disk small.
	fileBytes = 8 << 20
	// With these a file has one index, and those of ten gigabytes of rows fit in a cache of 32 MiB.
	blockBytes, indexBytes = 8 << 10, 64 << 10
	// Handing the disk a file piece by piece spares the journal's syncs a wait for all of it.
	bytesPerSync = 512 << 10
	// Writes pass the memtable by, but Pebble takes its size out of the cache.
	memtableBytes = 64 << 10
	minCacheBytes = 1 << 20
)

func (s *Store) pebbleOptions() *pebble.Options {
	options := &pebble.Options{
		FS:                  s.files,
		FormatMajorVersion:  pebble.FormatNewest,
		DisableWAL:          true,
		CacheSize:           max(s.budgetBytes, minCacheBytes),
		MemTableSize:        memtableBytes,
		BytesPerSync:        bytesPerSync,
		MaxOpenFiles:        4096,
		MaxManifestFileSize: 1 << 20,
		// Each compaction of new files rewrites much of the level below, so it waits for more of them.
		L0CompactionThreshold: 12,
		// Pebble would never stop a write of this kind, but wants the bound.
		L0StopWritesThreshold: maxLayers,
		Logger:                logger{s},
		EventListener: &pebble.EventListener{
			BackgroundError: s.backgroundFailed,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { s.end(info.Details) },
		},
	}
	for level := range options.Levels {
		options.TargetFileSizes[level] = fileBytes
		options.Levels[level].BlockSize = blockBytes
		options.Levels[level].IndexBlockSize = indexBytes
		options.Levels[level].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[level].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	}
	// Pebble's point reads consult no filter of the lowest level.
	options.Levels[len(options.Levels)-1].FilterPolicy = pebble.NoFilterPolicy
	options.Experimental.SpanPolicyFunc = splitByTable
	options.EnsureDefaults()
	return options
}

// splitByTable has compactions end a file where a table ends, so that a table which changes all
// over does not have its neighbours rewritten.
func splitByTable(start []byte) (policy pebble.SpanPolicy, end []byte, err error) {
	if len(start) > 0 && start[0] < 0xff {
		end = []byte{start[0] + 1}
	}
	return policy, end, nil
}

// backgroundFailed hears of a compaction that failed, which Pebble would try again at once.
func (s *Store) backgroundFailed(err error) {
	switch {
	case s.files.closing.Load():
	case DiskFull(err):
		// The rows can still be read, and deleting some is what makes room.
		s.files.pauseCompactions()
	default:
		s.end(err)
	}
}

// logger drops Pebble's remarks, and ends the store where Pebble would end the process.
type logger struct{ store *Store }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

func (l logger) Fatalf(format string, args ...any) {
	for _, arg := range args {
		// As text, a full disk could not be told from damage.
		if err, isError := arg.(error); isError {
			l.store.end(err)
		}
	}
	l.store.end(fmt.Errorf(format, args...))
}
