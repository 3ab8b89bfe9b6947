package bench

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// meter counts and times the round trips of concurrent callers.
type meter struct {
	callers       int
	admin         *client.Admin
	brokerProcess int
	// started is closed by the workload when it is set up.
	started chan struct{}
	done    atomic.Int64

	mutex     sync.Mutex
	latencies []time.Duration
}

// reading is the counters at one moment.
type reading struct {
	at                   time.Time
	done                 int64
	clientCPU, brokerCPU float64
	journal, memory      uint64
}

// run measures a workload for a span, once it has started and warmed up.
func (m *meter) run(
	ctx context.Context, span time.Duration, workload func(context.Context) error,
) (benchResult, error) {
	const longestWarmUp = 1500 * time.Millisecond
	running, stop := context.WithCancelCause(ctx)
	var work sync.WaitGroup
	work.Go(func() { stop(workload(running)) })
	defer work.Wait()
	defer stop(nil)
	select {
	case <-m.started:
	case <-running.Done():
	}
	first, firstErr := m.readAfter(running, min(span, longestWarmUp))
	m.takeLatencies()
	last, lastErr := m.readAfter(running, span)
	latencies := m.takeLatencies()
	done := float64(last.done - first.done)
	if err := cmp.Or(context.Cause(running), firstErr, lastErr); err != nil {
		return benchResult{}, err
	}
	if done == 0 || len(latencies) == 0 {
		return benchResult{}, errors.New("too little finished in that time; measure for longer")
	}
	slices.Sort(latencies)
	percentile := func(p int) float64 { return float64(latencies[(len(latencies)-1)*p/100].Microseconds()) / 1000 }
	microsEach := func(seconds float64) float64 { return math.Round(seconds*1e7/done) / 10 }
	return benchResult{
		PerSecond:    math.Round(done / last.at.Sub(first.at).Seconds()),
		P50:          percentile(50),
		P99:          percentile(99),
		ClientCPU:    microsEach(last.clientCPU - first.clientCPU),
		BrokerCPU:    microsEach(last.brokerCPU - first.brokerCPU),
		JournalBytes: math.Round(float64(last.journal-min(first.journal, last.journal)) / done),
		BrokerMemory: last.memory,
	}, nil
}

func (m *meter) readAfter(ctx context.Context, wait time.Duration) (r reading, err error) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	extent, err := m.admin.Extent(ctx, messages.StoreQuery{})
	if err != nil {
		return r, err
	}
	r = reading{at: time.Now(), done: m.done.Load(), journal: extent.Bytes}
	r.clientCPU, _ = usedBy(os.Getpid())
	r.brokerCPU, r.memory = usedBy(m.brokerProcess)
	return r, nil
}

// usedBy returns zeros where the system does not tell.
func usedBy(id int) (cpuSeconds float64, residentBytes uint64) {
	measured := process.Process{Pid: int32(id)}
	if times, err := measured.Times(); err == nil {
		cpuSeconds = times.User + times.System
	}
	if memory, err := measured.MemoryInfo(); err == nil {
		residentBytes = memory.RSS
	}
	return cpuSeconds, residentBytes
}

func (m *meter) takeLatencies() (taken []time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	taken, m.latencies = m.latencies, nil
	return taken
}

// finish counts what a round trip has finished. Began is zero for one that was not timed.
func (m *meter) finish(count int, began time.Time) {
	m.done.Add(int64(count))
	if count > 0 && !began.IsZero() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.latencies = append(m.latencies, time.Since(began))
	}
}

// each has every caller take its steps until one fails. A step returns how much it finished.
func (m *meter) each(ctx context.Context, newCaller func() func(context.Context) (int, error)) error {
	close(m.started)
	callers, ctx := errgroup.WithContext(ctx)
	for range m.callers {
		callers.Go(func() error {
			for step := newCaller(); ; {
				began := time.Now()
				count, err := step(ctx)
				if err != nil {
					return err
				}
				m.finish(count, began)
			}
		})
	}
	return callers.Wait()
}
