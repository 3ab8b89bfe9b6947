package goruntime

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// PaceCollector lets the heap grow between collections by what the process allocates in about a
// second, within bounds. Go's default of doubling collects a small busy process all the time, and
// wastes a large one's memory.
func PaceCollector(ctx context.Context) {
	const (
		interval                          = 100 * time.Millisecond
		leastGrowthBytes, busyGrowthBytes = 16 << 20, 192 << 20
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocated, lately uint64
	for ticks, percent := time.Tick(interval), 0; ctx.Err() == nil; <-ticks {
		metrics.Read(samples)
		heap := max(leastGrowthBytes, samples[0].Value.Uint64())
		total := samples[1].Value.Uint64()
		// It rises at once, and falls by halves.
		allocated, lately = total, max(lately/2, 10*(total-allocated))
		growth := max(leastGrowthBytes, min(lately, busyGrowthBytes), min(heap/2, 2*busyGrowthBytes), heap/4)
		// Setting it stops the world for a moment, so small changes are left out.
		if wanted := int(100 * growth / heap); wanted > percent*5/4 || wanted < percent*4/5 {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
