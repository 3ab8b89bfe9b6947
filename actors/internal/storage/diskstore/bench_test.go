//go:build unix

package diskstore

import (
	"bytes"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

var benchMessages = flag.Int("messages", 300_000, "how many messages BenchmarkBacklog stores")

const (
	indexTable, messageTable, messageBytes = 1, 2, 400
	benchGroups, writeBackMessages         = 100_000, 30_000
)

func indexKey(id int) []byte {
	group := id * 7919 % benchGroups
	return binary.BigEndian.AppendUint64(rowKey(indexTable, group), uint64(id))
}

// writeBacklog stores messages with a row each in an index by group, or for a size of 0 deletes them.
func writeBacklog(b *testing.B, s *Store, size int) {
	for first := 0; first < *benchMessages; first += writeBackMessages {
		var index [][]byte
		for id := range writeBackMessages {
			index = append(index, indexKey(first+id))
		}
		slices.SortFunc(index, bytes.Compare)
		check(b, s.Write(func(yield func(key, value []byte) bool) {
			for _, key := range index {
				yield(key, key[:min(size, 8)])
			}
			run(messageTable, first, first+writeBackMessages, size)(yield)
		}))
	}
	for s.db.Metrics().Compact.NumInProgress > 0 {
		time.Sleep(pollInterval)
	}
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkBacklog gives the processor time of each kind of access, compactions included.
func BenchmarkBacklog(b *testing.B) {
	const reads = 30_000
	for b.Loop() {
		s := open(b, filepath.Join(b.TempDir(), "state"))
		measure := func(name string, count int, work func()) {
			before := processorTime(b)
			work()
			b.ReportMetric(float64((processorTime(b)-before).Microseconds())/float64(count), "µs/"+name)
		}
		read := func(name string, one func(id int) error) {
			measure(name, reads, func() {
				for range reads {
					check(b, one(rand.IntN(*benchMessages)))
				}
			})
		}
		get := func(key []byte) error {
			_, err := s.Get(key)
			return err
		}
		measure("write", *benchMessages, func() { writeBacklog(b, s, messageBytes) })
		b.ReportMetric(float64(s.Figures().WrittenBytes)/float64(*benchMessages), "written-B/message")
		read("hit", func(id int) error { return get(rowKey(messageTable, id)) })
		read("miss", func(id int) error { return get(append(indexKey(id), 0)) })
		read("scan", func(id int) error {
			group := id % benchGroups
			from, to := rowKey(indexTable, group), rowKey(indexTable, group+1)
			return s.Scan(from, to, func(_, _ []byte) bool { return true })
		})
		measure("delete", *benchMessages, func() { writeBacklog(b, s, 0) })
	}
}
