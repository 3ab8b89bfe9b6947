package capacity

import (
	"testing"
	"time"
)

// longHistory is in snapshots, each of which takes about 100 MiB of journal.
const longHistory = 4

func BenchmarkMessages(b *testing.B) {
	const few, rounds = 10_000, 5
	for b.Loop() {
		s, rate := newSite(b), 0.0
		for range rounds {
			s.post(few)
			rate += s.drain(few) / rounds
		}
		b.ReportMetric(rate, "msgs/s-drain-10k")
		s.post(*size)
		s.measure(`parley_service_depth{service="a"}`)
		b.ReportMetric(s.drain(*size), "msgs/s-drain-all")
		s.notePeak()
		s.Kill()
	}
}

func BenchmarkKeys(b *testing.B) {
	for b.Loop() {
		s, began := newSite(b), time.Now()
		s.setKeys(func() time.Duration { return 24 * time.Hour })
		filling := time.Since(began)
		s.measure("parley_keys")

		// All keys are given one moment to expire at, well after the last is written.
		moment := time.Now().Add(2*filling + 3*time.Second)
		s.setKeys(func() time.Duration { return max(time.Second, time.Until(moment)) })
		s.stall("expiry", func() {
			for ticks := time.Tick(100 * time.Millisecond); s.Metrics()["parley_keys"] > 0; {
				<-ticks
			}
		})
		b.ReportMetric(time.Since(moment).Seconds(), "s/expiry")
		s.notePeak()
		s.Kill()
	}
}

// measure takes the figures that both kinds of state have. The metric counts that state.
func (s *site) measure(metric string) {
	s.restarts("short", metric)
	// The writes that bring a snapshot on delay others too, so this is an upper bound.
	s.stall("snapshot", func() { s.churnThrough(longHistory) })
	s.restarts("long", metric)
	now := s.Metrics()
	s.b.ReportMetric(now["parley_stored_bytes"]/mebibyte, "MiB/stored")
	s.b.ReportMetric(now["parley_memory_bytes"]/mebibyte, "MiB/reckoned")
}
