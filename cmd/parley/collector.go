package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets the heap grow by half of what is live, within bounds, and by at least a quarter. Go's
// default of doubling collects a small busy process all the time, and wastes a large one's memory.
func paceCollector(ctx context.Context) {
	const leastGrowthBytes, usualGrowthBytes, smallestHeapBytes = 192 << 20, 384 << 20, 16 << 20
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks, percent := time.Tick(100*time.Millisecond), 0; ctx.Err() == nil; <-ticks {
		metrics.Read(live)
		heap := max(smallestHeapBytes, live[0].Value.Uint64())
		growth := max(leastGrowthBytes, min(heap/2, usualGrowthBytes), heap/4)
		// Setting it stops the world for a moment, so small changes are left out.
		if wanted := int(100 * growth / heap); wanted > percent*9/8 || wanted < percent*8/9 {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
