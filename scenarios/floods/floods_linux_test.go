package floods

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/process"
)

// BenchmarkFlood sends whole floods to the real binary with --max-memory 512MiB, so run it with
// -benchtime 1x. It fails if a post is lost.
func BenchmarkFlood(b *testing.B) {
	for _, c := range []struct{ count, size int }{{100_000, 10_000}, {3_000_000, 16}} {
		for _, publishers := range []int{1, 8} {
			b.Run(fmt.Sprintf("%dx%dB/publishers=%d", c.count, c.size, publishers), func(b *testing.B) {
				for b.Loop() {
					measureFlood(b, c.count, c.size, publishers)
				}
			})
		}
	}
}

func measureFlood(b *testing.B, count, size, publishers int) {
	s := process.Serve(b, "--max-memory", "512MiB")
	defer s.Kill()
	s.Apply(catalog)
	var sending errgroup.Group
	for i := range publishers {
		conn := s.Connect()
		sending.Go(func() error { return flood(conn, strconv.Itoa(i), count/publishers, size) })
	}
	conn := s.Connect()
	var slowest time.Duration
	var latest messages.Status
	for moved := time.Now(); latest.Messages < count; time.Sleep(100 * time.Millisecond) {
		before := latest.Messages
		began := time.Now()
		latest = status(b, conn)
		answered := time.Now()
		ask[messages.Reply](b, conn, subjects.API(messages.VerbCommit, "b"),
			`{"ops":[{"op":"state","command":"Increment","key":"n","ttl":"1h"}]}`)
		slowest = max(slowest, answered.Sub(began), time.Since(answered))
		if latest.Messages > before {
			moved = time.Now()
		} else if time.Since(moved) > 10*time.Second {
			b.Fatalf("%d of %d posts are stored, and %d count as lost",
				latest.Messages, count, latest.Resources.LostPosts)
		}
	}
	must(b, sending.Wait())
	b.ReportMetric(float64(slowest.Milliseconds()), "slowest-answer-ms")
	reportPeak(b, "peak-MiB", s)
	b.ReportMetric(float64(latest.Resources.State.Sum()>>20), "state-MiB")
}

// reportPeak fails if a process with --max-memory 512MiB has taken twice that.
func reportPeak(b *testing.B, unit string, s *process.Server) {
	report, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.PID()))
	must(b, err)
	peakKiB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(report)[1]), 64)
	must(b, err)
	peakMiB := peakKiB / (1 << 10)
	b.ReportMetric(peakMiB, unit)
	if peakMiB >= 1<<10 {
		b.Errorf("%s is %.0f", unit, peakMiB)
	}
}
