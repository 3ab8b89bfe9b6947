package benchmarks

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/scenarios/internal/process"
)

var span = flag.Duration("span", 1500*time.Millisecond, "how long each row is measured")

var rows []string

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, answerLines) {
		answerEachLine()
		return
	}
	process.Main(m)
	if len(rows) > 0 {
		fmt.Println("\n| Benchmark | Per second | p50 ms | p99 ms | Broker CPU µs | Client CPU µs | Broker RSS MiB |")
		fmt.Println("|---|--:|--:|--:|--:|--:|--:|")
		fmt.Println(strings.Join(rows, "\n"))
	}
}

// meter counts and times operations.
type meter struct {
	mutex sync.Mutex
	count int
	times []time.Duration
}

// note takes operations that began together and have just finished.
func (m *meter) note(count int, began time.Time) {
	took := time.Since(began)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.count += count
	m.times = append(m.times, took)
}

func (m *meter) take() (count int, times []time.Duration) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	count = m.count
	times = m.times
	m.count = 0
	m.times = nil
	return count, times
}

func (m *meter) busy() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.count > 0
}

// load works until its context ends.
type load func(context.Context, *meter) error

// callers is a load of so many loops, each step of which is perStep operations.
func callers(count, perStep int, step func(ctx context.Context, caller int) error) load {
	return func(ctx context.Context, m *meter) error {
		loops, ctx := errgroup.WithContext(ctx)
		for caller := range count {
			loops.Go(func() error {
				for ctx.Err() == nil {
					began := time.Now()
					if err := step(ctx, caller); err != nil {
						return err
					}
					m.note(perStep, began)
				}
				return nil
			})
		}
		return loops.Wait()
	}
}

// measure runs loads together, and reports what they note once they are warm.
func (s *site) measure(b *testing.B, loads ...load) { s.measureFor(b, *span, loads...) }

func (s *site) measureFor(b *testing.B, span time.Duration, loads ...load) {
	const patience = 30 * time.Second
	ctx, stop := context.WithCancelCause(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	m := &meter{}
	for _, run := range loads {
		running.Go(func() { stop(errors.Join(errors.New("a load has stopped"), run(ctx, m))) })
	}
	watch := func(least time.Duration) {
		time.Sleep(least)
		for began := time.Now(); !m.busy() && ctx.Err() == nil && time.Since(began) < patience; {
			time.Sleep(time.Millisecond)
		}
		must(b, context.Cause(ctx))
	}
	watch(span / 4)
	m.take()
	s.report(b, m, func() { watch(span) })
}

// once reports a job of a fixed size, as one step.
func (s *site) once(b *testing.B, count int, job func()) {
	m := &meter{}
	s.report(b, m, func() {
		defer m.note(count, time.Now())
		job()
	})
}

func (s *site) report(b *testing.B, m *meter, during func()) {
	before := usageOf(b, s.brokers)
	clientsBefore := usageOf(b, s.clients)
	began := time.Now()
	during()
	count, times := m.take()
	elapsed := time.Since(began)
	after := usageOf(b, s.brokers)
	clientsAfter := usageOf(b, s.clients)
	after.cpu -= before.cpu
	measurement{count, times, elapsed, after, clientsAfter.cpu - clientsBefore.cpu}.report(b)
}

// measurement is one row of the table.
type measurement struct {
	count     int
	times     []time.Duration
	elapsed   time.Duration
	brokers   usage
	clientCPU time.Duration
}

func (m measurement) report(b *testing.B) {
	if m.count == 0 {
		b.Fatal("no operation was finished")
	}
	slices.Sort(m.times)
	percentile := func(p int) float64 { return m.times[(len(m.times)-1)*p/100].Seconds() * 1000 }
	perOperation := func(cpu time.Duration) float64 { return float64(cpu.Microseconds()) / float64(m.count) }
	row := "| " + strings.ReplaceAll(strings.TrimPrefix(b.Name(), "Benchmark"), "_", " ") + " |"
	b.ReportMetric(0, "ns/op")
	for _, figure := range []struct {
		value    float64
		unit     string
		decimals int
	}{
		{float64(m.count) / m.elapsed.Seconds(), "op/s", 0},
		{percentile(50), "p50-ms", 2},
		{percentile(99), "p99-ms", 2},
		{perOperation(m.brokers.cpu), "broker-µs/op", 1},
		{perOperation(m.clientCPU), "client-µs/op", 1},
		{float64(m.brokers.residentBytes) / mebibyte, "RSS-MiB", 0},
	} {
		b.ReportMetric(figure.value, figure.unit)
		row += fmt.Sprintf(" %.*f |", figure.decimals, figure.value)
	}
	rows = append(rows, row)
}

type usage struct {
	// cpu includes the children that have ended.
	cpu           time.Duration
	residentBytes int
}

func usageOf(b *testing.B, pids []int) (sum usage) {
	// The fields are numbered as in proc_pid_stat(5).
	const afterName, utime, cstime, rss, tick = 3, 14, 17, 24, 10 * time.Millisecond
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		must(b, err)
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		field := func(number int) int {
			value, err := strconv.Atoi(fields[number-afterName])
			must(b, err)
			return value
		}
		for number := utime; number <= cstime; number++ {
			sum.cpu += time.Duration(field(number)) * tick
		}
		sum.residentBytes += field(rss) * os.Getpagesize()
	}
	return sum
}
