package capacity

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
)

// totals are the figures of all phases together.
type totals struct {
	peakResidentBytes, peakDiskBytes, peakStateBytes int64
	slowestRequest                                   time.Duration
}

// measure runs a phase, and prints the figures that it returns with those that all phases have.
func (s *site) measure(phase string, run func() string) {
	s.b.Helper()
	stopProfile := s.profile(phase)
	began := time.Now()
	stopWatch := s.repeat(250*time.Millisecond, func() error {
		s.peakDiskBytes = max(s.peakDiskBytes, folderBytes(s.DataDir()))
		return nil
	})
	figures := run()
	stopWatch()
	took := time.Since(began)
	stopProfile()
	resident := s.procFigure("status", "VmHWM") << 10
	s.peakResidentBytes = max(s.peakResidentBytes, resident)
	disk := folderBytes(s.DataDir())
	s.peakDiskBytes = max(s.peakDiskBytes, disk)
	fmt.Printf("%-13s %-8s %6.1f s  RSS %4d MiB  disk %5d MiB  %s\n",
		s.name(), phase, took.Seconds(), resident/mebibyte, disk/mebibyte, figures)
}

// serving is measure for a phase in which the broker runs throughout, with the busy service beside it.
func (s *site) serving(phase string, run func() string) {
	s.b.Helper()
	const resetPeakResident = "5"
	s.must(os.WriteFile(s.procFile("clear_refs"), []byte(resetPeakResident), 0))
	s.measure(phase, func() string {
		var waits []time.Duration
		stopBusy := s.repeat(2*time.Millisecond, func() error { return s.busyTurn(&waits) })
		stopWatch := s.repeat(time.Second, s.noteState)
		before := s.writtenBytes()
		figures := run()
		written := s.writtenBytes() - before
		stopBusy()
		stopWatch()
		s.must(s.noteState())
		slices.Sort(waits)
		slowest := percentile(waits, 100)
		s.slowestRequest = max(s.slowestRequest, slowest)
		return fmt.Sprintf("wrote %5d MiB  waits p50 %2d p99 %3d slowest %4d ms  %s", written/mebibyte,
			percentile(waits, 50).Milliseconds(), percentile(waits, 99).Milliseconds(), slowest.Milliseconds(), figures)
	})
}

func percentile(sorted []time.Duration, percent int) time.Duration {
	if len(sorted) == 0 {
		return 0
	}
	return sorted[(len(sorted)-1)*percent/100]
}

// repeat runs step beside the caller until stop is called.
func (s *site) repeat(interval time.Duration, step func() error) (stop func()) {
	ctx, cancel := context.WithCancel(s.b.Context())
	var running errgroup.Group
	running.Go(func() error {
		for ticks := time.Tick(interval); ctx.Err() == nil; {
			if err := step(); err != nil {
				return err
			}
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
		return nil
	})
	return func() {
		cancel()
		s.must(running.Wait())
	}
}

func (s *site) noteState() error {
	status, err := s.admin.Status(s.b.Context(), messages.StatusQuery{Resources: true})
	if err == nil {
		s.peakStateBytes = max(s.peakStateBytes, int64(status.Resources.State.Sum()))
	}
	return err
}

// busyTurn posts, receives and commits one message, and notes how long each of the three requests takes.
func (s *site) busyTurn(waits *[]time.Duration) error {
	ctx := s.b.Context()
	began := time.Now()
	lap := func() {
		*waits = append(*waits, time.Since(began))
		began = time.Now()
	}
	_, err := s.busy.Do(ctx, func(ops *client.Ops) { ops.Post(busyService, body, client.ToGroup("busy")) })
	if err != nil {
		return err
	}
	lap()
	deliveries, err := s.busy.Receive(ctx, messages.Receive{LockFor: messages.MaxLock})
	if err != nil {
		return err
	}
	if len(deliveries) != 1 {
		return fmt.Errorf("the busy service got %d deliveries for its message", len(deliveries))
	}
	lap()
	_, err = s.busy.Consume(ctx, deliveries[0], func(ops *client.Ops) { ops.SetState(began) })
	lap()
	return err
}

// writtenBytes returns what the running process has sent to the disk.
func (s *site) writtenBytes() int64 {
	return s.procFigure("io", "write_bytes") - s.procFigure("io", "cancelled_write_bytes")
}

func (s *site) procFile(name string) string { return fmt.Sprintf("/proc/%d/%s", s.PID(), name) }

func (s *site) procFigure(file, name string) int64 {
	text, err := os.ReadFile(s.procFile(file))
	s.must(err)
	match := regexp.MustCompile(`(?m)^` + name + `:\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		s.b.Fatalf("%s has no %s", s.procFile(file), name)
	}
	figure, err := strconv.ParseInt(string(match[1]), 10, 64)
	s.must(err)
	return figure
}

// summarize reports the peaks, and ends the broker.
func (s *site) summarize() {
	s.down(s.Kill)
	s.b.ReportMetric(float64(s.peakResidentBytes/mebibyte), "MiB/peak-RSS")
	s.b.ReportMetric(float64(s.slowestRequest.Milliseconds()), "ms/slowest")
	s.b.ReportMetric(float64(s.peakDiskBytes/mebibyte), "MiB/peak-disk")
	s.b.ReportMetric(float64(s.peakStateBytes/mebibyte), "MiB/peak-state")
	s.b.ReportMetric(float64(max(0, s.peakDiskBytes-historyBytes))/float64(s.peakStateBytes), "disk-less-history/state")
}
