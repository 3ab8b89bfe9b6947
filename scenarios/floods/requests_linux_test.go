package floods

import (
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/scenarios/internal/process"
)

// BenchmarkRequestFlood sends requests, without waiting for their answers, to the real binary with
// --max-memory 512MiB, so run it with -benchtime 1x. It fails if the process takes 1 GiB.
func BenchmarkRequestFlood(b *testing.B) {
	const increment = `{"op":"state","command":"Increment","key":"n","ttl":"1h"}`
	var large strings.Builder
	for large.Len() < 2<<20-100 {
		large.WriteString(rand.Text())
	}
	write := `{"command":"AddOrUpdate","key":"k","ttl":"1h","value":"` + large.String() + `"}`
	commit := subjects.API(messages.VerbCommit, "a")
	state := subjects.API(messages.VerbState, "a")
	for _, c := range []struct {
		name, subject, request string
		count                  int
	}{
		{"small", commit, `{"ops":[` + increment + `]}`, 1_000_000},
		{"1000 operations", commit, `{"ops":[` + strings.Repeat(increment+",", 999) + increment + `]}`, 8000},
		{"2MiB writes", state, write, 1000},
		{"2MiB reads", state, `{"command":"TryGetValue","key":"k"}`, 1000},
		{"2MiB posts", subjects.Post("a"), large.String(), 1000},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s := process.Serve(b, "--max-memory", "512MiB")
				s.Apply(catalog)
				ask[messages.Reply](b, s.Connect(), state, write)
				floodWithRequests(b, s, c.subject, []byte(c.request), c.count)
				s.Kill()
			}
		})
	}
}

func floodWithRequests(b *testing.B, s *process.Server, subject string, request []byte, count int) {
	const publishers = 8
	var answered, refused atomic.Int64
	var sending errgroup.Group
	for range publishers {
		conn := s.Connect()
		replies, err := conn.Subscribe(conn.NewInbox(), func(reply *nats.Msg) {
			if reply.Header.Get(messages.HeaderError) != "" {
				refused.Add(1)
			}
			answered.Add(1)
		})
		must(b, err)
		must(b, replies.SetPendingLimits(-1, -1))
		sending.Go(func() (err error) {
			for sent := 0; sent < count/publishers && err == nil; sent++ {
				err = conn.PublishRequest(subject, replies.Subject, request)
			}
			return err
		})
	}
	must(b, sending.Wait())
	for moved := time.Now(); answered.Load() < int64(count) && time.Since(moved) < 5*time.Second; {
		before := answered.Load()
		time.Sleep(100 * time.Millisecond)
		if answered.Load() > before {
			moved = time.Now()
		}
	}
	reportPeak(b, "peak-MiB", s)
	b.ReportMetric(float64(refused.Load()), "refused")
	b.ReportMetric(float64(int64(count)-answered.Load()), "unanswered")
}
