package scale

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/parley/parley/messages"
	"github.com/parley/parley/messages/client"
	"github.com/parley/parley/scenarios/internal/process"
)

var maxMemory = flag.String("max-memory", "256MiB", "that of the broker in a benchmark")

func TestMain(m *testing.M) { process.Main(m) }

// site is the real binary, with a client of its service.
type site struct {
	*process.Server
	b      *testing.B
	caller *client.Client
}

func newSite(b *testing.B, catalog string) *site {
	b.Helper()
	server := process.Serve(b, "--max-memory", *maxMemory)
	server.Apply(catalog)
	return &site{server, b, client.New(server.Connect(), service)}
}

func (s *site) must(err error) {
	s.b.Helper()
	if err != nil {
		s.b.Fatal(err)
	}
}

func (s *site) fill(count int, op func(i int) messages.Op) {
	const perCommit = 2000
	for first := 0; first < count; first += perCommit {
		var ops []messages.Op
		for i := first; i < min(count, first+perCommit); i++ {
			ops = append(ops, op(i))
		}
		_, err := s.caller.Commit(s.b.Context(), messages.Commit{Ops: ops, Quiet: true})
		s.must(err)
	}
}

func milliseconds(span time.Duration) float64 { return float64(span) / float64(time.Millisecond) }

func (s *site) reportSpans(name string, spans []time.Duration) {
	slices.Sort(spans)
	s.b.ReportMetric(milliseconds(spans[len(spans)/2]), "ms/median-"+name)
	s.b.ReportMetric(milliseconds(spans[len(spans)-1]), "ms/slowest-"+name)
}
