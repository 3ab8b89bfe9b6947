package goruntime

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// LimitCollector has Go's collector keep the process within a resident size, until the context ends.
// A limit that the operator has set stands.
func LimitCollector(ctx context.Context, processBytes uint64) {
	const interval = 100 * time.Millisecond
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	self := &process.Process{Pid: int32(os.Getpid())} //nolint:gosec // Process ids fit.
	var current uint64
	for ticks := time.Tick(interval); ctx.Err() == nil; <-ticks {
		wanted := measureMemory(ctx, self).limit(processBytes)
		// Setting it stops the world for a moment, so small changes are left out.
		if wanted > current+current/32 || wanted < current-current/32 {
			current = wanted
			debug.SetMemoryLimit(int64(wanted)) //nolint:gosec // It is no more than the machine has.
		}
	}
}

// memoryUse is what a process holds, in bytes.
type memoryUse struct {
	// needed is what no collection would free: the live heap, stacks, and the runtime's own.
	needed uint64
	// outside is not Go's: the program's code and, with cgo, the store's cache.
	outside uint64
}

// limit returns what Go may take. It always leaves room for garbage, since a limit that the live
// heap nears has the collector run without pause, and the backlog that this causes takes yet more.
func (u memoryUse) limit(processBytes uint64) uint64 {
	const leastGarbageBytes = 32 << 20
	left := processBytes - min(u.outside, processBytes)
	return max(left, u.needed+max(u.needed/4, leastGarbageBytes))
}

func measureMemory(ctx context.Context, self *process.Process) memoryUse {
	const total, released, objects, free, live = 0, 1, 2, 3, 4
	samples := []metrics.Sample{
		total:    {Name: "/memory/classes/total:bytes"},
		released: {Name: "/memory/classes/heap/released:bytes"},
		objects:  {Name: "/memory/classes/heap/objects:bytes"},
		free:     {Name: "/memory/classes/heap/free:bytes"},
		live:     {Name: "/gc/heap/live:bytes"},
	}
	metrics.Read(samples)
	bytes := func(sample int) uint64 { return samples[sample].Value.Uint64() }
	held := bytes(total) - bytes(released)
	use := memoryUse{needed: held - bytes(objects) - bytes(free) + bytes(live)}
	if system, err := self.MemoryInfoWithContext(ctx); err == nil {
		use.outside = system.RSS - min(held, system.RSS)
	}
	return use
}
