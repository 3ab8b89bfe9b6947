package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets the heap grow by half of what is live, and by at least a fixed amount. Go's
// default of doubling collects a small busy process all the time, and wastes a large one's memory.
func paceCollector(ctx context.Context) {
	const leastGrowthBytes, smallestHeapBytes = 192 << 20, 16 << 20
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks, percent := time.Tick(100*time.Millisecond), 0; ctx.Err() == nil; <-ticks {
		metrics.Read(live)
		// Setting it stops the world for a moment, so small changes are left out.
		if wanted := int(max(50, 100*leastGrowthBytes/max(smallestHeapBytes, live[0].Value.Uint64()))); wanted > percent*5/4 || wanted < percent*4/5 {
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
