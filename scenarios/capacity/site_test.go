package capacity

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/actors/worker"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

var size = flag.Int("size", 1_000_000, "how many messages, or keys, the benchmarks hold; a multiple of 10,000")

// site is a broker under measurement.
type site struct {
	*process.Server
	b      *testing.B
	client *client.Client
	// peakBytes is the highest RSS of the runs that have been looked at.
	peakBytes float64
}

func newSite(b *testing.B) *site {
	// The budget must not depend on the machine, nor get in the way.
	s := &site{Server: process.Serve(b, "--max-memory", "4GiB"), b: b}
	s.Apply(`{"services":{"a":{}},"state":{"min_ttl":"1s"}}`)
	s.client = client.New(s.Connect(), "a")
	return s
}

func (s *site) must(err error) {
	if s.b.Helper(); err != nil {
		s.b.Fatal(err)
	}
}

// fill runs count operations, a thousand to a commit.
func (s *site) fill(count int, add func(ops *client.Ops, i int)) {
	const perCommit, atOnce = 1000, 4
	var commits errgroup.Group
	commits.SetLimit(atOnce)
	for first := 0; first < count; first += perCommit {
		commits.Go(func() error {
			_, err := s.client.Do(s.b.Context(), func(ops *client.Ops) {
				for i := first; i < min(count, first+perCommit); i++ {
					add(ops, i)
				}
			})
			return err
		})
	}
	s.must(commits.Wait())
}

// post leaves count messages waiting, ten to a group.
func (s *site) post(count int) {
	s.fill(count, func(ops *client.Ops, i int) {
		ops.Post("a", body, client.ToGroup(fmt.Sprint("customer-", i%(count/10))))
	})
}

func (s *site) setKeys(ttl func() time.Duration) {
	s.fill(*size, func(ops *client.Ops, i int) { ops.Add(setKey(fmt.Sprint("order/", i), ttl())) })
}

// churn adds 128 KiB of history, and no state.
func (s *site) churn() {
	// A much larger commit would itself hold up the requests whose stalls are measured.
	const values, valueBytes = 128, 1 << 10
	s.fill(values, func(ops *client.Ops, i int) {
		ops.SetState(fmt.Sprintf("%0*d", valueBytes, i), client.Group("churn"))
	})
}

// churnThrough adds history until there have been this many more snapshots.
func (s *site) churnThrough(snapshots int) {
	for range snapshots {
		for before := s.Metrics()["parley_snapshot_position"]; s.Metrics()["parley_snapshot_position"] == before; {
			s.churn()
		}
	}
}

// restarts reports the time from the start of the process until it takes requests.
func (s *site) restarts(history, metric string) {
	for _, end := range []struct {
		name string
		do   func()
	}{{"killed", s.Kill}, {"stopped", s.Stop}} {
		s.notePeak()
		end.do()
		began := time.Now()
		s.Start()
		s.b.ReportMetric(time.Since(began).Seconds(), "s/restart-"+end.name+"-"+history)
		if held := s.Metrics()[metric]; held != float64(*size) {
			s.b.Fatalf("%s is %v after a restart", metric, held)
		}
	}
	s.client = client.New(s.Connect(), "a")
}

func (s *site) notePeak() {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); err == nil && peak != nil {
		kibibytes, _ := strconv.ParseFloat(string(peak[1]), 64)
		s.peakBytes = max(s.peakBytes, kibibytes*1024)
		s.b.ReportMetric(s.peakBytes/mebibyte, "MiB/peak-RSS")
	}
}

// stall reports the longest that a small write takes while something else goes on.
func (s *site) stall(name string, during func()) {
	ctx, stop := context.WithCancel(s.b.Context())
	defer stop()
	var longest time.Duration
	var probing errgroup.Group
	probe := client.New(s.Connect(), "a")
	probing.Go(func() error {
		for ticks, turn := time.Tick(2*time.Millisecond), 0; ctx.Err() == nil; <-ticks {
			began := time.Now()
			turn++
			if _, err := probe.Do(s.b.Context(), func(ops *client.Ops) { ops.SetState(turn, client.Group("probe")) }); err != nil {
				return err
			}
			longest = max(longest, time.Since(began))
		}
		return nil
	})
	during()
	stop()
	s.must(probing.Wait())
	s.b.ReportMetric(longest.Seconds()*1000, "ms/stall-"+name)
}

// drain returns how many messages a second a worker consumes, one to a turn.
func (s *site) drain(count int) float64 {
	began := time.Now()
	turns, err := worker.Drain(s.b.Context(), s.client, worker.HandlerFunc(func(context.Context, *worker.Tx) error { return nil }), worker.MaxReaders(256))
	if s.must(err); turns != count {
		s.b.Fatalf("drained %d of %d", turns, count)
	}
	return float64(count) / time.Since(began).Seconds()
}
