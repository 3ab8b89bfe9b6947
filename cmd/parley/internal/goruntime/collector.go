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
		interval        = 100 * time.Millisecond
		minGrowthBytes  = 16 << 20
		busyGrowthBytes = 192 << 20
	)
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocated, bytesPerSecond uint64
	percent := 0
	for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
		metrics.Read(samples)
		heap := max(minGrowthBytes, samples[0].Value.Uint64())
		total := samples[1].Value.Uint64()
		// It rises at once, and falls by halves.
		bytesPerSecond = max(bytesPerSecond/2, 10*(total-allocated))
		allocated = total
		growth := max(minGrowthBytes, min(bytesPerSecond, busyGrowthBytes), min(heap/2, 2*busyGrowthBytes), heap/4)
		// Setting it stops the world for a moment, so small changes are left out.
		if wanted := int(100 * growth / heap); wanted > percent*5/4 || wanted < percent*4/5 {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
