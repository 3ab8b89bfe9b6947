package main

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// meter counts and times the round trips of concurrent callers.
type meter struct {
	started   chan struct{}
	measuring atomic.Bool
	done      atomic.Int64
	elapsed   time.Duration
	// latencies has a list for each caller.
	latencies [][]time.Duration
}

func newMeter(callers int) *meter {
	return &meter{started: make(chan struct{}), latencies: make([][]time.Duration, callers)}
}

// run measures a workload for a span, once it has started and warmed up.
func (m *meter) run(ctx context.Context, span time.Duration, workload func(context.Context) error) error {
	const longestWarmUp = 1500 * time.Millisecond
	running, stop := context.WithCancel(ctx)
	defer stop()
	var finished atomic.Bool
	go func() {
		select {
		case <-m.started:
		case <-running.Done():
			return
		}
		time.Sleep(min(span, longestWarmUp))
		m.measuring.Store(true)
		began := time.Now()
		time.Sleep(span)
		m.measuring.Store(false)
		m.elapsed = time.Since(began)
		finished.Store(true)
		stop()
	}()
	if err := workload(running); !finished.Load() {
		return err
	}
	return nil
}

// each has every caller take its steps until one fails. A step returns how much it finished.
func (m *meter) each(ctx context.Context, newCaller func() func(context.Context) (int, error)) error {
	close(m.started)
	callers, ctx := errgroup.WithContext(ctx)
	for caller := range m.latencies {
		callers.Go(func() error {
			for step := newCaller(); ; {
				began := time.Now()
				count, err := step(ctx)
				if err != nil {
					return err
				}
				if count > 0 && m.measuring.Load() {
					m.done.Add(int64(count))
					m.latencies[caller] = append(m.latencies[caller], time.Since(began))
				}
			}
		})
	}
	return callers.Wait()
}

func (m *meter) figures() (perSecond, p50Millis, p99Millis float64) {
	all := slices.Concat(m.latencies...)
	if len(all) == 0 {
		return 0, 0, 0
	}
	slices.Sort(all)
	percentile := func(p int) float64 { return float64(all[(len(all)-1)*p/100].Microseconds()) / 1000 }
	return math.Round(float64(m.done.Load()) / m.elapsed.Seconds()), percentile(50), percentile(99)
}
