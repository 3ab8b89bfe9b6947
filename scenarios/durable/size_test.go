package durable

import (
	"context"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parley/parley/actors/durable"
	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/messages/runs"
	"github.com/parley/parley/scenarios/internal/process"
)

const (
	numbers = durable.Service[int, int]("numbers")
	parts   = durable.Service[int, int]("parts")
)

// site is the real binary, so that this process holds only workers.
type site struct {
	t      *testing.T
	server *process.Server
	admin  *client.Admin
	caller *client.Client
	reader *client.Reader
}

func newSite(t *testing.T) *site {
	server := process.Serve(t)
	admin := server.Apply(`{"services":{"numbers":{},"parts":{}}}`)
	conn := server.Connect()
	return &site{t, server, admin, client.New(conn, "caller"), client.NewReader(conn, "numbers")}
}

func (s *site) serve(
	service durable.Service[int, int], code func(*durable.Run, int) (int, error), options ...worker.Option,
) {
	c := client.New(s.server.Connect(), string(service))
	stopped := make(chan error)
	go func() { stopped <- durable.New(code, durable.Config{}).Serve(s.t.Context(), c, options...) }()
	s.t.Cleanup(func() { must(s.t, <-stopped) })
}

type cost struct {
	took           time.Duration
	journal, turns float64
}

// run awaits a run, and checks its result.
func (s *site) run(input, want int) cost {
	s.t.Helper()
	journal, position := s.extent()
	began := time.Now()
	result, err := numbers.Run(s.t.Context(), s.caller, "run-"+strconv.Itoa(input), input)
	took := time.Since(began)
	if err != nil || result != want {
		s.t.Fatalf("the run of %d gave %d, %v; want %d", input, result, err, want)
	}
	journalAfter, positionAfter := s.extent()
	return cost{took, float64(journalAfter - journal), float64(positionAfter - position)}
}

func (s *site) extent() (bytes, position uint64) {
	extent, err := s.admin.Extent(s.t.Context(), messages.StoreQuery{})
	must(s.t, err)
	status, err := s.admin.Status(s.t.Context(), messages.StatusQuery{})
	must(s.t, err)
	return extent.Bytes, status.Position
}

// Two workers serve it, so that the run changes hands. Time is only logged: it follows the entries, the bytes and the
// executions of the function, which are exact.
func TestALongRunCostsInProportionToItsSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var executions atomic.Int64
	for range 2 {
		s.serve(numbers, func(run *durable.Run, steps int) (sum int, err error) {
			executions.Add(1)
			for i := 0; i < steps && err == nil; i++ {
				sum, err = durable.Step(run, "add", func(context.Context, *durable.Attempt) (int, error) {
					return sum + 1, nil
				})
			}
			return sum, err
		})
	}
	steps := size(1000, 10_000)
	short := s.run(steps/10, steps/10)
	long := s.run(steps, steps)
	t.Logf("%d steps: %+v; %d steps: %+v", steps/10, short, steps, long)
	if long.journal > 11*short.journal || long.turns > 11*short.turns || executions.Load() > 4 {
		t.Errorf("ten times the steps cost more than eleven times as much, or %d executions are too many",
			executions.Load())
	}
}

func TestAFanOutJoins(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.serve(parts, func(_ *durable.Run, number int) (int, error) { return 2 * number, nil })
	s.serve(numbers, func(run *durable.Run, count int) (inPlace int, _ error) {
		var calls []*durable.Future[int]
		for number := range count {
			calls = append(calls, parts.Call(run, "double", number))
		}
		doubled, err := durable.All(calls...)
		for number, result := range doubled {
			if result == 2*number {
				inPlace++
			}
		}
		return inPlace, err
	})
	count := size(1500, 10_000)
	t.Logf("%d calls: %+v", count, s.run(count, count))
}

func TestACancelReachesAllOfAFanOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	count := size(1200, 10_000)
	begun := make(chan struct{}, 2*count)
	undone := make(chan string, 2*count)
	s.serve(parts, func(run *durable.Run, _ int) (int, error) {
		durable.Undo(run, "tell", func(_ context.Context, a *durable.Attempt) error {
			undone <- a.Key
			return nil
		})
		durable.Value(run, "begun", func() bool { begun <- struct{}{}; return true })
		return 0, durable.Sleep(run, "work", time.Hour).Wait()
	})
	s.serve(numbers, func(run *durable.Run, count int) (int, error) {
		var calls []*durable.Future[int]
		for number := range count {
			calls = append(calls, parts.Call(run, "part", number))
		}
		_, err := durable.All(calls...)
		return 0, err
	})
	must(t, numbers.Start(t.Context(), s.caller, "wide", count))
	for range count {
		<-begun
	}
	must(t, numbers.Cancel(t.Context(), s.caller, "wide", ""))
	if _, err := numbers.Await(t.Context(), s.caller, "wide"); durable.Code(err) != runs.CodeCancelled {
		t.Fatalf("it has ended with %v", err)
	}
	for keys := map[string]bool{}; len(keys) < count; {
		keys[<-undone] = true
	}
}

func heapBytes() int64 {
	// The buffers in a sync.Pool outlast one collection.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}

// Each round records a value, and every hundredth also runs a step. It measures the heap, so it runs alone.
func TestALoopStaysTheSameSize(t *testing.T) {
	s := newSite(t)
	rounds := size(20_000, 1_000_000)
	type sample struct {
		records     int
		state, heap int64
	}
	var samples []sample
	measure := func(ctx context.Context, run string) error {
		page, err := s.reader.Records(ctx, messages.ReadRecords{Group: run})
		if err != nil {
			return err
		}
		status, err := s.admin.Status(ctx, messages.StatusQuery{Resources: true})
		if err == nil {
			samples = append(samples, sample{len(page.Records), int64(status.Resources.State.GroupState), heapBytes()})
		}
		return err
	}
	s.serve(numbers, func(run *durable.Run, rounds int) (int, error) {
		return durable.Loop(run, "count", 0, func(done int) (int, bool, error) {
			done = durable.Value(run, "next", func() int { return done + 1 })
			if done%100 != 0 {
				return done, true, nil
			}
			err := durable.Do(run, "look", func(ctx context.Context, _ *durable.Attempt) error {
				if done%(rounds/10) != 0 {
					return nil
				}
				return measure(ctx, run.Name())
			})
			return done, done < rounds, err
		})
	})
	t.Logf("%d rounds: %+v; at each tenth: %+v", rounds, s.run(rounds, rounds), samples)
	for _, later := range samples {
		// The numbers in the records get a few more digits.
		first := samples[0]
		if later.records != first.records || later.state > first.state+64 || later.heap > first.heap+2<<20 {
			t.Errorf("the run has grown from %+v to %+v", first, later)
		}
	}
}

// It measures the heap and counts goroutines, so it runs alone.
func TestSleepingRunsCostAWorkerNoMemory(t *testing.T) {
	s := newSite(t)
	const batch = 1000
	count := size(10*batch, 1_000_000)
	asleep := make(chan struct{}, count)
	s.serve(numbers, func(run *durable.Run, _ int) (int, error) {
		// It is deferred, so it tells that the run has left memory.
		defer func() { asleep <- struct{}{} }()
		return 0, durable.Sleep(run, "until renewal", 365*24*time.Hour).Wait()
	}, worker.MaxReaders(256))
	var first int64
	for from := 0; from < count; from += batch {
		_, err := s.caller.Do(t.Context(), func(ops *client.Ops) {
			for number := range batch {
				ops.Post("numbers", numbers.StartMessage(0), client.ToGroup(strconv.Itoa(from+number)))
			}
		})
		must(t, err)
		for range batch {
			<-asleep
		}
		if from == batch {
			first = heapBytes()
		}
	}
	last := heapBytes()
	status, err := s.admin.Status(t.Context(), messages.StatusQuery{Service: "numbers"})
	must(t, err)
	t.Logf("the worker has %d KiB with %d runs asleep, and %d KiB with %d", first>>10, 2*batch, last>>10, count)
	if groups := status.Services[0].Groups; groups != count || last > first+4<<20 || runtime.NumGoroutine() > 2*batch {
		t.Errorf("%d runs are asleep, and the worker has %d goroutines", groups, runtime.NumGoroutine())
	}
}
